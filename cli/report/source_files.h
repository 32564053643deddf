/* source_files.h - finds a function's source among the folders and jars of --source. A profile only
 * picks from what is listed there, so it cannot name any other file. Context: thread. */
#pragma once

#include "cli/report/zip.h"
#include "platform/base/intern.h"

enum {
	SOURCE_MAX_ROOTS = 64
};

/* A zeroed one is empty. */
struct source_files {
	struct zip jars[SOURCE_MAX_ROOTS];
	size_t root_count;
	struct source_file *files; /* in order of their last names */
	size_t count, capacity;
};

int source_files_add(struct source_files *sources, const char *path, struct error *error);
/* The text, for the caller to free. NULL if no file fits, or several fit equally well. `file` is as
 * the profile has it. */
char *source_files_read(const struct source_files *sources, const char *function, const char *file);
void source_files_clear(struct source_files *sources);
