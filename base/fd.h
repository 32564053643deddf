/* fd.h - a descriptor that we hold inside a host, which may close it and reuse its number.
 *
 * A zeroed one holds nothing. Context: thread. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct fd {
	bool held;
	int number;
	int mark; /* its F_SETSIG value: tells our open file from the host's of the same inode */
	dev_t device;
	ino_t inode;
};

/* Takes over the result of open, socket and the like: moves it away from the low numbers that
 * programs count on, and makes it close-on-exec. Returns 0, or -errno with `number` closed; for a
 * negative `number`, the errno of the call that gave it. */
int fd_adopt(struct fd *fd, int number);

/* As fd_adopt, for one that a library holds: it stays where and as it is. */
int fd_watch(struct fd *fd, int number);

/* The number to use now, or -1 if it is no longer ours. Ask before each use. */
int fd_get(const struct fd *fd);

/* Closes it if it is still ours, and forgets it. */
void fd_close(struct fd *fd);
