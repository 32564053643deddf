/* backports.h - the calls that glibc gained after 2.17, for a build against an older one.
 *
 * The compiler includes it in every file. */
#pragma once

#include <features.h>

#if defined(__GLIBC__) && __GLIBC_MINOR__ < 34
/* Old headers would turn some calls into ones that only glibc has. */
#define __NO_STRING_INLINES /* NOLINT */

#include <dirent.h>
#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef AT_MINSIGSTKSZ
#define AT_MINSIGSTKSZ 51
#endif

#define CLOSE_RANGE_UNSHARE 2
#define close_range(first, last, flags) ((int)syscall(__NR_close_range, first, last, flags))

#if __GLIBC_MINOR__ < 30
#define gettid() ((pid_t)syscall(SYS_gettid))
#define tgkill(pid, tid, signo) ((int)syscall(SYS_tgkill, pid, tid, signo))
#define getdents64(fd, to, size) ((ssize_t)syscall(SYS_getdents64, fd, to, size))
#endif

#if __GLIBC_MINOR__ < 26
static inline void *reallocarray(void *items, size_t count, size_t size)
{
	if (!__builtin_mul_overflow(count, size, &size))
		return realloc(items, size);
	errno = ENOMEM;
	return NULL;
}
#endif

/* It keeps the process's id with each thread, where clone leaves it wrong. */
#if __GLIBC_MINOR__ < 25
#define LIBC_CACHES_PID true
#define getpid() ((pid_t)syscall(SYS_getpid))
#endif

#if __GLIBC_MINOR__ < 19
#define O_TMPFILE (020000000 | O_DIRECTORY)
#endif
#endif

#ifndef LIBC_CACHES_PID
#define LIBC_CACHES_PID false
#endif
