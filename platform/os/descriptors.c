#include "platform/os/descriptors.h"

#include "platform/os/proc.h"
#include "platform/os/runtime.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

bool descriptors_unshare(bool keeps_standard)
{
	return close_range(keeps_standard ? STDERR_FILENO + 1 : 0, ~0U, CLOSE_RANGE_UNSHARE) == 0;
}

size_t descriptors_affordable(size_t share, size_t most)
{
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_NOFILE, &limit);
	return MIN(MAX(limit.rlim_cur / share, 1), most);
}

static void close_listed(long number, void *listing)
{
	if (number > STDERR_FILENO && number != *(int *)listing)
		close((int)number);
}

void descriptors_close_copies(bool keeps_standard)
{
	/* First, so that a full table has room for the listing. */
	close(STDERR_FILENO + 1);

	int listing = proc_open_own_descriptors();

	if (listing < 0 || proc_list_numbers(listing, close_listed, &listing) != 0)
		for (int number = (int)descriptors_affordable(1, INT_MAX); number > STDERR_FILENO;
		     number--)
			close(number);
	descriptors_close(&listing);
	for (int number = 0; !keeps_standard && number <= STDERR_FILENO; number++)
		close(number);
}

void descriptors_plug_standard(void)
{
	/* A chroot may have no /dev. Writing to a directory fails, which does as well. */
	if (open("/dev/null", O_RDWR) < 0)
		open("/", O_PATH);
	dup2(STDIN_FILENO, STDOUT_FILENO);
	dup2(STDIN_FILENO, STDERR_FILENO);
}

void descriptors_close(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

void descriptors_close_list(struct descriptor_list *list)
{
	while (list->count > 0)
		close(list->fds[--list->count]);
}

int descriptors_write(int fd, const void *bytes, size_t size)
{
	for (const char *at = bytes, *end = at + size; at < end;) {
		/* In small steps, so that a slow reader shows as progress. */
		ssize_t step = write(fd, at, MIN((size_t)(end - at), 4 * PIPE_BUF));

		if (step < 0 && errno != EINTR)
			return -errno;
		at += step < 0 ? 0 : step;
		runtime_note_progress();
	}
	return 0;
}
