/* retention.h - tidies what any run of one service left in a directory. Context: thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct retention {
	const char *dir;
	const char *clean_service;
	uint64_t keep_ns, max_size;
	bool has_versions; /* files whose service goes on with a version are its own too */
};

/* Recovers the journals of dead runs, then deletes the service's windows that are older than
 * `keep_ns`, and its oldest until the rest fit in `max_size`. Journals count but stay, unless
 * one is dead, unreadable and that old. The newest window is never deleted for size. */
void retention_sweep(const struct retention *retention);
