/* safe_point.h - stops a thread of another process where it may call the C library.
 *
 * That is where its stack has no frame of the loader, the allocator or a signal handler, and where
 * it is either outside the C library or about to sleep. Context: the helper. */
#pragma once

#include "cli/attach/tracee.h"
#include "platform/os/remote.h"

enum {
	SAFE_POINT_MAX_FORBIDDEN = 16
};

/* Where the code is that matters. */
struct safe_point_map {
	const struct remote *remote;
	uintptr_t libc, threads, allocator; /* where each one's file starts */
	struct remote_symbol forbidden[SAFE_POINT_MAX_FORBIDDEN];
	saved_register *registers; /* ours, at an address that the process does not use */
};

/* False if the process has no C library yet. */
bool safe_point_map_read(struct safe_point_map *map, const struct remote *remote);

/* Whether it is worth trying a thread that is asleep in this call. */
bool safe_point_is_wait(long number);
/* Lets a paused thread run until it is at one, or for a moment. It is then paused, or entering a
 * call. `*was_asleep` stays true only if that is the call which it slept in. */
bool safe_point_reach(const struct safe_point_map *map, struct tracee *tracee, bool *was_asleep);
