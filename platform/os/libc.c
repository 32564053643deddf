#include "platform/os/libc.h"

#include "platform/base/array.h"
#include "platform/os/bindings.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <locale.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

int (*libc_sigaction)(int, const struct sigaction *, struct sigaction *) = sigaction;
int (*const libc_outer_sigaction)(int, const struct sigaction *, struct sigaction *) = sigaction;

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

enum {
	/* Linux's last is EHWPOISON. */
	ERRNO_COUNT = 134,
	/* glibc's struct pthread has 2,304 bytes. */
	THREAD_BLOCK_BYTES = 3 << 10,
};

static struct {
	locale_t locale;
	size_t bytes;
	const char *errors[ERRNO_COUNT];
} bare;

void libc_prepare(void)
{
	/* Both libraries return a static one for this name. */
	bare.locale = newlocale(LC_ALL_MASK, "C", NULL);
	bare.bytes = THREAD_BLOCK_BYTES + objects_first_tls_size();
	/* Two numbers have no meaning, and glibc would allocate a text for them. */
	for (int code = 0; code < ERRNO_COUNT; code++)
		if (code != ENOTEMPTY + 2 && code != EBADSLT + 1)
			bare.errors[code] = strerror_l(code, bare.locale);
}

size_t libc_bare_thread_bytes(void)
{
	return bare.bytes;
}

void libc_enter_bare_thread(void)
{
	uselocale(bare.locale);
}

const char *libc_error_text(int code)
{
	return (code >= 0 && code < ERRNO_COUNT ? bare.errors[code] : NULL) ?: "Unknown error";
}

/* From glibc 2.32. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-*) */
__attribute__((weak, visibility("default"))) extern char __libc_single_threaded;

bool libc_may_have_threads(void)
{
	return !&__libc_single_threaded || !__libc_single_threaded;
}

static void note_first_allocator(const struct loaded_object *object, void *first)
{
	struct loaded_image image = objects_image_holding((const void *)object->start);

	if (bindings_find(&image, "malloc", NULL))
		*(struct loaded_image *)first = image;
}

bool libc_allocator_is_known(void)
{
	/* The C library itself, jemalloc, tcmalloc, mimalloc and the sanitizers. */
	static const char *const marks[] = { LIBC_MARK, "mallctl", "tc_malloc", "mi_malloc",
					     "__interceptor_malloc" };
	struct loaded_object program = objects_program();
	struct loaded_image first = { 0 };

	objects_list_first(note_first_allocator, &first);
	note_first_allocator(&program, &first);
	for (size_t i = 0; i < ARRAY_COUNT(marks); i++)
		if (bindings_find(&first, marks[i], NULL))
			return true;
	return false;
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
