/* privilege.c - takes our threads away for the calls that work only in a program with one.
 *
 * The kernel refuses some namespaces to a process with threads. The C library changes ids in every
 * thread, and aborts if that works in some but not all, as when the host has given itself
 * capabilities that our threads lack. A sandbox counts its threads, and aborts on ours. */
#include "agent/hooks/hooks.h"
#include "agent/lifetime.h"
#include "platform/os/clock.h"
#include "platform/os/tasks.h"
#include "platform/os/thread.h"

#include <errno.h>
#include <sched.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
	/* The kernel lets go of an ended thread's share of things just after it stops listing it.
	 */
	MAX_TRIES = 5
};

#define ID_CALLS(X)                                                                                \
	X(setuid)                                                                                  \
	X(setgid)                                                                                  \
	X(seteuid)                                                                                 \
	X(setegid) X(setreuid) X(setregid) X(setresuid) X(setresgid) X(setgroups) X(initgroups)

/* None has more arguments than these, and they all go in registers. */
typedef int call_fn(long, long, long);

static call_fn *libc_unshare, *libc_setns;

static bool may_need_one_thread(int result)
{
	return result != 0 && (errno == EINVAL || errno == EUSERS);
}

static int change_namespaces(call_fn *call, long first, long second)
{
	int result = call(first, second, 0);

	if (!may_need_one_thread(result) || !lifetime_pause())
		return result;
	for (int i = 0; i < MAX_TRIES && may_need_one_thread(result = call(first, second, 0));
	     i++) {
		int saved_errno = errno;

		thread_sleep(MILLISECOND);
		errno = saved_errno;
	}
	lifetime_resume();
	return result;
}

static int on_unshare(int flags)
{
	return change_namespaces(libc_unshare, flags, 0);
}

static int on_setns(int fd, int type)
{
	return change_namespaces(libc_setns, fd, type);
}

static bool our_rights_differ(void)
{
	const struct runtime *runtime = runtime_current;
	int saved_errno = errno, own = tasks_id_rights(0);
	bool differ = false;

	for (size_t i = 0; runtime && !differ && i < RUNTIME_MAX_THREADS; i++) {
		pid_t tid = runtime->threads[i].tid;

		differ = tid && tasks_id_rights(tid) != own;
	}
	errno = saved_errno;
	return differ;
}

/* Our new threads get the caller's rights. */
static int change_ids(call_fn *call, long first, long second, long third)
{
	bool is_paused = our_rights_differ() && lifetime_pause();
	int result = call(first, second, third);

	if (is_paused)
		lifetime_resume();
	return result;
}

#define DEFINE_HOOK(name)                                                                          \
	static call_fn *libc_##name;                                                               \
	static int on_##name(long first, long second, long third)                                  \
	{                                                                                          \
		return change_ids(libc_##name, first, second, third);                              \
	}
ID_CALLS(DEFINE_HOOK)

/* A folder has two links of its own, and that of a process's threads one more for each. */
static bool counts_several_threads(const char *path, const struct stat *status)
{
	const char *folder = S_ISDIR(status->st_mode) && status->st_nlink > 3 && path
				     ? strstr(path, "self/task")
				     : NULL;

	return folder && (strcmp(folder, "self/task") == 0 || strcmp(folder, "self/task/") == 0);
}

/* Sandboxes ask this before they shut themselves in. Our threads would stay outside, so they do
 * not come back. */
static bool leave_host_alone(const char *path, const struct stat *status)
{
	return counts_several_threads(path, status) &&
	       lifetime_leave("it checks that it has only one thread");
}

/* The two with a version first are what programs built for glibc before 2.33 call. */
#define STAT_CALLS(X)                                                                              \
	X(stat, 0) X(stat64, 0) X(fstatat, 1) X(fstatat64, 1) X(__xstat64, 1) X(__fxstatat64, 2)

#define DEFINE_STAT_HOOK(name, path)                                                               \
	static int (*libc_##name)(long, long, long, long, long);                                   \
	static int on_##name(long a, long b, long c, long d, long e)                               \
	{                                                                                          \
		const long given[] = { a, b, c, d };                                               \
		int result = libc_##name(a, b, c, d, e);                                           \
                                                                                                   \
		return result == 0 && leave_host_alone((void *)given[path],                        \
						       (void *)given[(path) + 1])                  \
			       ? libc_##name(a, b, c, d, e)                                        \
			       : result;                                                           \
	}
STAT_CALLS(DEFINE_STAT_HOOK)

#define IMPORT(name, ...) { #name, on_##name, &libc_##name },

const struct import privilege_hooks[] = {
	IMPORT(unshare) IMPORT(setns) ID_CALLS(IMPORT) STAT_CALLS(IMPORT){ 0 },
};
