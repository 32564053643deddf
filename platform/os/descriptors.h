/* descriptors.h - a thread's own descriptor table. Context: thread. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Gives the calling thread a table of its own: empty, or with the standard three of the one that it
 * had. False, with nothing changed, before Linux 5.9 or under a filter that refuses it. */
bool descriptors_unshare(bool keeps_standard);

/* The same result, for a table that is already a private copy. */
void descriptors_close_copies(bool keeps_standard);

/* Fills 0 to 2 of an empty table, so that a library's stray write harms nothing. */
void descriptors_plug_standard(void);
/* Whether the caller still has such a table. CRIU restores every thread with the host's. */
bool descriptors_are_own(void);
/* Takes a new one, in which the numbers that we still hold are plugged too. */
bool descriptors_begin_anew(void);

/* One part in `share` of the descriptors that a table may hold, and from 1 to `most`. */
size_t descriptors_affordable(size_t share, size_t most);

/* Closes `*fd` unless it is negative, and sets it to -1. */
void descriptors_close(int *fd);

enum {
	DESCRIPTOR_LIST_SIZE = 8
};

struct descriptor_list {
	int fds[DESCRIPTOR_LIST_SIZE];
	size_t count;
};

void descriptors_close_list(struct descriptor_list *list);

/* Writes all the bytes. Returns 0 or -errno. */
int descriptors_write(int fd, const void *bytes, size_t size);
