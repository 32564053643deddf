/* library_files.h - the files that the library needs beside it elsewhere. Context: the command
 * line. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

#define LIBRARY_FILES_MAIN "libsigwalk.so"

enum {
	LIBRARY_FILES_MAX = 64
};

struct library_files {
	size_t count;
	struct library_file {
		char name[NAME_MAX + 1];
		int fd;
	} files[LIBRARY_FILES_MAX];
};

/* Opens those that it finds, `library` first. Without one, a process may still have its own. */
void library_files_open(struct library_files *needed, const char *library, bool with_plugin);
/* The names stay. */
void library_files_close(struct library_files *needed);

/* False with errno. */
bool library_files_copy(int from, int to);
