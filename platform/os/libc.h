/* libc.h - what only some C libraries offer. No file outside os/ asks which one this is. */
#pragma once

#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
	/* The C library's own: glibc's for setuid and musl's for pthread_cancel. Its calls never
	 * block this signal or wait for it, and its handler ignores any that it did not send. */
	LIBC_UNBLOCKABLE_SIGNAL = 33
};

/* As rt_sigaction takes it. */
struct kernel_sigaction {
	void (*handler)(int, siginfo_t *, void *);
	unsigned long flags;
	void (*restorer)(void);
	uint64_t mask;
};

/* The C library's own once imports have been redirected, whoever has replaced sigaction. */
extern int (*libc_sigaction)(int signo, const struct sigaction *action, struct sigaction *old);
/* The one that the host's calls reached when we were loaded. */
extern int (*const libc_outer_sigaction)(int signo, const struct sigaction *action,
					 struct sigaction *old);

/* Functions of the C library and of its thread library that are too obscure for any program to
 * replace. */
#define LIBC_MARK "a64l"
#define LIBC_THREADS_MARK "pthread_getconcurrency"
/* Before glibc 2.34 a program may have neither that library nor dlopen, but has this in its place,
 * which takes these flags. */
#define LIBC_THREADS_FILE "libpthread.so.0"
#define LIBC_INNER_DLOPEN "__libc_dlopen_mode"
#define LIBC_INNER_DLOPEN_FLAGS (0x80000000U | RTLD_NOW)
/* glibc's fork waits for the lock that these take and give back. musl's waits for its loader. */
#define LIBC_LOCK_FORKS "_IO_list_lock"
#define LIBC_UNLOCK_FORKS "_IO_list_unlock"

/* The signal by which the C library has every thread change its ids, while it holds a lock that
 * pthread_create needs. musl is its own loader. */
static inline int libc_broadcast_signal(bool is_own_loader)
{
	return is_own_loader ? 34 : 33;
}

/* Context: thread, for the rest. */

/* Some address inside the C library, and one inside its thread library. Those are two objects only
 * before glibc 2.34. */
const void *libc_address(void);
const void *libc_threads_address(void);

/* As pthread_atfork. Returns 0 or an errno. */
int libc_on_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void));

/* The C library's function under every thread's own, which it does not export. A new thread
 * notes where it returns to. The address is zero until then, or if a sanitizer starts threads. */
#define LIBC_THREAD_START "start_thread"
void libc_note_thread_start(const void *return_address);
uintptr_t libc_thread_start_address(void);

/* Context: the constructor. Looks up what a bare thread could not. */
void libc_prepare(void);
/* What a bare thread needs on each side of its thread pointer, and its first call. */
size_t libc_bare_thread_bytes(void);
void libc_enter_bare_thread(void);
/* As strerror, which in glibc may allocate and takes locks. */
const char *libc_error_text(int code);

/* False only if the C library says that the program has never started a thread. */
bool libc_may_have_threads(void);

/* Whether the program's malloc is one that threads may share, and that a fork leaves usable. */
bool libc_allocator_is_known(void);

/* Context: any, for these two. They read the lock, and may be out of date at once. */

/* glibc has its futex first, and musl after the type. */
static inline bool libc_mutex_looks_held(const void *mutex, bool is_musl)
{
	return __atomic_load_n((const unsigned *)mutex + is_musl, __ATOMIC_RELAXED);
}

enum {
	LIBC_MUTEX_WORDS = 4,
	LIBC_UNKNOWN_OWNER = -1,
	LIBC_FUTEX_TID = (1 << 30) - 1,
};

/* For a futex that a thread sleeps on while it holds `value`, and the words from there on: the tid
 * of its owner, if it is laid out as a contended mutex. Otherwise zero. glibc's lock word is then
 * 2, or the owner and a bit for the waiters if the mutex is robust. A count, the owner and the
 * users follow it. musl's has a bit for the waiters and, in a plain mutex, EBUSY in place of the
 * owner. */
static inline pid_t libc_mutex_owner_at(const unsigned words[LIBC_MUTEX_WORDS], unsigned value,
					bool is_musl)
{
	const unsigned waiters = 1U << 31;

	if (!is_musl && value & waiters)
		return (value & LIBC_FUTEX_TID) == words[2] ? (pid_t)words[2] : 0;
	if (!is_musl)
		return value == 2 && words[3] && words[2] < waiters ? (pid_t)words[2] : 0;
	return value == (waiters | EBUSY) ? LIBC_UNKNOWN_OWNER
	       : value & waiters	  ? (pid_t)(value & ~waiters)
					  : 0;
}

/* From glibc 2.25 the first word has the readers and the writer, beside a bit that says who came
 * last. So it has in musl. Before, the second word has the readers, and the seventh the writer. */
static inline bool libc_rwlock_looks_held(const void *rwlock)
{
	const volatile unsigned *words = rwlock;

	return words[0] | words[1] | words[6];
}

/* The program as it was invoked, and the same without its folder. */
const char *libc_program_path(void);
const char *libc_program_name(void);

/* What the C library takes from each thread's stack for itself. */
size_t libc_stack_overhead(void);
