/* libc.h - what only some C libraries offer. No file outside os/ asks which one this is. */
#pragma once

#include <dlfcn.h>
#include <link.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
	/* glibc's own, for setuid in threaded programs. Its calls never block this signal or wait
	 * for it, and its handler ignores any that it did not send. */
	LIBC_UNBLOCKABLE_SIGNAL = __SIGRTMIN + 1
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

struct loaded_object {
	uintptr_t start, end;
	/* Where the pointer to its name is. Unless the object is known to stay, guard that read. */
	const char *const *name;
};

/* Context: signal. Finds the ELF object that holds an address, with no lock. */
static inline bool libc_find_object(const void *address, struct loaded_object *object)
{
	struct dl_find_object found;

	if (!address || _dl_find_object((void *)address, &found) != 0)
		return false;
	*object = (struct loaded_object){ (uintptr_t)found.dlfo_map_start,
					  (uintptr_t)found.dlfo_map_end,
					  (const char *const *)&found.dlfo_link_map->l_name };
	return true;
}

/* Context: thread, for the rest. */

/* Passes on the objects that the program started with, which are never unloaded. */
void libc_list_first_objects(void (*found)(const struct loaded_object *object));

/* An object's program headers. It has none if no object holds the address. */
struct loaded_image {
	uintptr_t base;
	const ElfW(Phdr) * segments;
	size_t segment_count;
};

struct loaded_image libc_image_holding(const void *address);

/* Context: a constructor, which keeps the loader's list still. Passes on every relocated object. */
void libc_list_images(void (*found)(const struct loaded_image *image, const void *context),
		      const void *context);

/* The part of the object at `address` that its file does not fill. It has no name. */
struct loaded_object libc_zeroed_data(const void *address);

/* Some address inside the C library. */
const void *libc_address(void);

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

/* As in "PROF". */
const char *libc_signal_name(int number);
