/* libc.h - what only some C libraries offer. No file outside os/ asks which one this is. */
#pragma once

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

/* Functions of the C library and of its thread library that are too obscure for any program to
 * replace. */
#define LIBC_MARK "a64l"
#define LIBC_THREADS_MARK "pthread_getconcurrency"
/* Before glibc 2.34 a program may have neither that library nor dlopen, but has this in its place,
 * which takes these flags. */
#define LIBC_THREADS_FILE "libpthread.so.0"
#define LIBC_INNER_DLOPEN "__libc_dlopen_mode"
#define LIBC_INNER_DLOPEN_FLAGS (0x80000000U | RTLD_NOW)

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

/* The C library's function under every thread's own, which it does not export. A thread of ours
 * notes where it returns to. The address is zero until then, or if a sanitizer starts threads. */
#define LIBC_THREAD_START "start_thread"
void libc_note_thread_start(const void *return_address);
uintptr_t libc_thread_start_address(void);

/* The program as it was invoked, and the same without its folder. */
const char *libc_program_path(void);
const char *libc_program_name(void);

/* What the C library takes from each thread's stack for itself. */
size_t libc_stack_overhead(void);
