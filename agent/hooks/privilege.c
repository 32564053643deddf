/* privilege.c - keeps our threads out of the way of a host that confines itself.
 *
 * The kernel refuses some namespaces to a process with threads. The C library changes ids in every
 * thread that it knows, and aborts if that works in some but not all. A sandbox counts its threads,
 * and aborts on ours. */
#include "agent/hooks/hooks.h"
#include "agent/lifetime.h"
#include "platform/os/clock.h"

#include <errno.h>
#include <sched.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

/* A libc thread of ours may be in a call to a server. */
#define TIMEOUT_BEFORE_IDS (2 * SECOND)
#define TIMEOUT_AFTER_IDS (50 * MILLISECOND)
/* An old glibc's major() is a function, which musl lacks. */
#define MAJOR_BITS 0xfff00

enum {
	/* The kernel lets go of an ended thread's share of things just after it stops listing it.
	 */
	MAX_TRIES = 5,
	/* A folder has two links of its own, and that of a process's threads one more for each. */
	FOLDER_LINKS = 2,
};

#define ID_CALLS(X)                                                                                \
	X(setuid)                                                                                  \
	X(setgid)                                                                                  \
	X(seteuid)                                                                                 \
	X(setegid)                                                                                 \
	X(setreuid) X(setregid) X(setresuid) X(setresgid) X(setgroups) X(initgroups) X(capset)

/* None has more arguments than these, and they all go in registers. */
typedef int call_fn(long, long, long);

static call_fn *libc_unshare, *libc_setns, *libc_close_range;
static int (*libc_prctl)(long, long, long, long, long);
static atomic_bool has_counted_threads;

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
	int result = change_namespaces(libc_unshare, flags, 0);

	if (result == 0 && flags & CLONE_FILES)
		lifetime_follow_table();
	return result;
}

static int on_close_range(unsigned first, unsigned last, int flags)
{
	int result = libc_close_range(first, last, flags);

	if (result == 0 && flags & CLOSE_RANGE_UNSHARE)
		lifetime_follow_table();
	return result;
}

static int on_setns(int fd, int type)
{
	return change_namespaces(libc_setns, fd, type);
}

static void lead(uint64_t timeout_ns)
{
	int saved_errno = errno;

	following_lead(timeout_ns);
	errno = saved_errno;
}

/* First, so that the call does the same in each libc thread of ours. */
static int change_ids(call_fn *call, long first, long second, long third)
{
	const struct runtime *runtime = runtime_current;

	if (runtime && runtime->keeper.kind == KEEPER_LIBC)
		lead(TIMEOUT_BEFORE_IDS);

	int result = call(first, second, third);

	lead(TIMEOUT_AFTER_IDS);
	return result;
}

#define DEFINE_HOOK(name)                                                                          \
	static call_fn *libc_##name;                                                               \
	static int on_##name(long first, long second, long third)                                  \
	{                                                                                          \
		return change_ids(libc_##name, first, second, third);                              \
	}
ID_CALLS(DEFINE_HOOK)

/* Our threads would stay outside the sandbox of a host that believes it has none. */
static int on_prctl(long option, long b, long c, long d, long e)
{
	if (((int)option == PR_SET_NO_NEW_PRIVS || (int)option == PR_SET_SECCOMP) &&
	    has_counted_threads)
		lifetime_leave("it shuts itself in, and has checked that it has only one thread");
	return libc_prctl(option, b, c, d, e);
}

/* Nothing in /proc has a size or a device. */
static bool lists_own_threads(const char *path, const struct stat *status)
{
	const char *folder = S_ISDIR(status->st_mode) && !status->st_size &&
					     !(status->st_dev & MAJOR_BITS) && path
				     ? strstr(path, "self/task")
				     : NULL;

	return folder && (folder == path || folder[-1] == '/') &&
	       (strcmp(folder, "self/task") == 0 || strcmp(folder, "self/task/") == 0);
}

static void hide_our_threads(const char *path, struct stat *status)
{
	if (!lists_own_threads(path, status) || !runtime_is_here(runtime_current))
		return;

	size_t threads = runtime_count_host_threads();

	if (threads)
		status->st_nlink = FOLDER_LINKS + threads;
	has_counted_threads = true;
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
		if (result == 0)                                                                   \
			hide_our_threads((void *)given[path], (void *)given[(path) + 1]);          \
		return result;                                                                     \
	}
STAT_CALLS(DEFINE_STAT_HOOK)

#define IMPORT(name, ...) { #name, on_##name, &libc_##name },

const struct import privilege_hooks[] = {
	IMPORT(unshare) IMPORT(setns) IMPORT(close_range) IMPORT(prctl) ID_CALLS(IMPORT)
		STAT_CALLS(IMPORT){ 0 },
};
