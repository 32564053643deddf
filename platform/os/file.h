/* file.h - files that appear whole or not at all. Context: thread.
 *
 * The bytes go to a file with no name, or a hidden one, which takes the path's place on commit.
 * A symbolic link is followed. What cannot be replaced (a device, a FIFO with a reader,
 * /dev/stdout, /dev/fd/N) is written in place. */
#pragma once

#include "platform/base/error.h"
#include "platform/base/writer.h"

#include <limits.h>
#include <stdbool.h>

struct file_draft {
	struct writer out; /* write here */
	int fd;
	const char *path;
	char target[PATH_MAX];	  /* where the links lead; empty when writing in place */
	char temporary[PATH_MAX]; /* empty while the draft has no name */
};

/* `path` must outlive the draft, which must not move.
 * On success, end with file_commit or file_discard. */
int file_begin(struct file_draft *draft, const char *path, struct error *error);
/* Reports any earlier error of the writer too. On failure an older file is left as it was. */
int file_commit(struct file_draft *draft, struct error *error);
void file_discard(struct file_draft *draft);

/* Whether file_begin would succeed now. Leaves nothing behind, and does not open a FIFO. */
int file_check_writable(const char *path, struct error *error);

/* As mkdir -p. A failure shows in whatever uses the directory next. */
void file_make_directories(const char *path);

/* Passes on each name in an open folder, with no allocation. Returns 0 or -errno. */
int file_list(int folder, void (*found)(const char *name, void *context), void *context);

/* Reads a file or pipe to its end; the caller frees the bytes. Refuses more than `limit`. */
int file_read(const char *path, size_t limit, char **bytes, size_t *size, struct error *error);
