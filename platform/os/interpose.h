/* interpose.h - puts functions of ours in front of the host's for a while, and takes them away.
 *
 * Unlike imports.h, it takes whichever definition the host's calls reach, as an allocator's. An
 * address that the host has kept may lead to a replacement for ever. */
#pragma once

#include "platform/os/objects.h"

#include <stdatomic.h>

struct interposed {
	const char *name;
	void *replacement; /* NULL if it is only to be looked up */
	void *original;	   /* NULL unless it has been found */
	size_t size;	   /* of its code */
};

struct interposition {
	struct interposed *functions;
	size_t count;
	bool needs_one_object; /* those that are not defined beside the first are left alone */
	atomic_bool is_wanted, is_in_place;
	pid_t asked_in;
};

/* Context: a thread of ours, for these two. */

/* Switching takes the loader's lock, so another thread does the work. If the host holds that lock,
 * the change comes after this has returned. */
void interpose_switch(struct interposition *interposition, bool on);

/* The program's own calls of such a function go through no table. */
bool interpose_is_in_program(const char *name);
