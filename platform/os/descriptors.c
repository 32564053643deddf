#include "platform/os/descriptors.h"

#include "platform/os/proc.h"
#include "platform/os/runtime.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
	MOST_PLUGS = 4096
};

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
	struct own_thread *self = thread_self();

	/* A chroot may have no /dev. */
	bool is_plugged = open("/dev/null", O_PATH) >= 0 || open("/", O_PATH) >= 0;

	dup2(STDIN_FILENO, STDOUT_FILENO);
	dup2(STDIN_FILENO, STDERR_FILENO);
	if (self)
		self->has_own_table = is_plugged && descriptors_are_own();
}

/* No program has such a stderr. */
bool descriptors_are_own(void)
{
	int flags = fcntl(STDERR_FILENO, F_GETFL);

	return flags >= 0 && flags & O_PATH;
}

bool descriptors_begin_anew(void)
{
	if (!descriptors_unshare(false)) {
		if (unshare(CLONE_FILES) != 0)
			return false;
		descriptors_close_copies(false);
	}
	descriptors_plug_standard();
	for (int number = (int)descriptors_affordable(2, MOST_PLUGS); number > STDERR_FILENO;
	     number--)
		dup2(STDIN_FILENO, number);
	return true;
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
