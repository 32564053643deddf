/* kit.h - the files that the library needs beside it elsewhere. Context: the command line. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

#define KIT_LIBRARY "libsigwalk.so"

enum {
	KIT_MAX_FILES = 64
};

struct kit {
	size_t count;
	struct kit_file {
		char name[NAME_MAX + 1];
		int fd;
	} files[KIT_MAX_FILES];
};

/* Opens those that it finds, `library` first. Without one, a process may still have its own. */
void kit_open(struct kit *kit, const char *library, bool with_plugin);
/* The names stay. */
void kit_close(struct kit *kit);

/* False with errno. */
bool kit_copy(int from, int to);
