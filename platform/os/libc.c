#include "platform/os/libc.h"

#include "platform/os/objects.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>

int (*libc_sigaction)(int, const struct sigaction *, struct sigaction *) = sigaction;

const void *libc_address(void)
{
	return a64l;
}

const void *libc_threads_address(void)
{
	return pthread_getconcurrency;
}

/* glibc's pthread_atfork is linked into the caller, and calls this. musl has only the former. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-*) */
__attribute__((weak, visibility("default"))) int __register_atfork(void (*)(void), void (*)(void),
								   void (*)(void), void *);

int libc_on_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void))
{
	if (__register_atfork)
		return __register_atfork(before, in_parent, in_child, NULL);

	__typeof__(pthread_atfork) *standard = dlsym(RTLD_DEFAULT, "pthread_atfork");

	return standard ? standard(before, in_parent, in_child) : ENOSYS;
}

const char *libc_program_path(void)
{
	return program_invocation_name;
}

const char *libc_program_name(void)
{
	return program_invocation_short_name;
}

size_t libc_stack_overhead(void)
{
	return (size_t)PTHREAD_STACK_MIN + objects_first_tls_size();
}

static _Atomic uintptr_t thread_start_address;

void libc_note_thread_start(const void *return_address)
{
	if (!thread_start_address &&
	    objects_holding(return_address).start == objects_holding(libc_threads_address()).start)
		thread_start_address = (uintptr_t)return_address;
}

uintptr_t libc_thread_start_address(void)
{
	return thread_start_address;
}
