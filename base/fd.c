#include "base/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
	/* Above what shells and socket activation use, yet inside the kernel's first table of 64:
	 * growing that in a threaded process waits some 10 ms for a grace period. */
	LOWEST_NUMBER = 32
};

static int move_away(int number)
{
	int moved = number < LOWEST_NUMBER ? fcntl(number, F_DUPFD_CLOEXEC, LOWEST_NUMBER) : -1;

	if (moved < 0) {
		fcntl(number, F_SETFD, FD_CLOEXEC);
		return number;
	}
	close(number);
	return moved;
}

int fd_watch(struct fd *fd, int number)
{
	struct stat status;

	*fd = (struct fd){ 0 };
	/* Without O_ASYNC the mark has no effect. */
	if (fcntl(number, F_GETSIG) == 0)
		fcntl(number, F_SETSIG, SIGRTMAX);
	if (fstat(number, &status) != 0)
		return -errno;
	*fd = (struct fd){ .held = true,
			   .number = number,
			   .mark = fcntl(number, F_GETSIG),
			   .device = status.st_dev,
			   .inode = status.st_ino };
	return 0;
}

int fd_adopt(struct fd *fd, int number)
{
	*fd = (struct fd){ 0 };
	if (number < 0)
		return -errno;
	number = move_away(number);

	int err = fd_watch(fd, number);

	if (err)
		close(number);
	return err;
}

int fd_get(const struct fd *fd)
{
	struct stat status;
	bool ours = fd->held && fstat(fd->number, &status) == 0 && status.st_dev == fd->device &&
		    status.st_ino == fd->inode && fcntl(fd->number, F_GETSIG) == fd->mark;

	return ours ? fd->number : -1;
}

void fd_close(struct fd *fd)
{
	if (fd_get(fd) >= 0)
		close(fd->number);
	*fd = (struct fd){ 0 };
}
