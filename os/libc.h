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

/* Some address inside the C library. */
const void *libc_address(void);

/* The program as it was invoked, and the same without its folder. */
const char *libc_program_path(void);
const char *libc_program_name(void);

/* As in "PROF". */
const char *libc_signal_name(int number);
