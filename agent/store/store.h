/* store.h - a directory of profiles, one for each event and window.
 *
 * Context: one thread at a time. Every call may wait on the disk. A window that
 * cannot be written stays open and grows, so an outage loses nothing unless the host ends in it. */
#pragma once

#include "platform/base/writer.h"
#include "pprof/profile.h"

#include <stdatomic.h>

struct store_counters {
	_Atomic uint64_t files_written, write_failures;
	_Atomic uint64_t cpu_ns; /* of the thread that uses the store, which sets it */
};

struct store_config {
	const char *dir, *service;
	uint64_t keep_ns, max_size;
	size_t window_limit; /* bytes of memory; a window that would pass it ends early */
	struct store_counters *counters;
	bool has_versions; /* as for retention */
};

struct store;

/* Creates the directory if need be, and checks that it can be written. */
int store_open(const struct store_config *config, struct store **store, struct error *error);

/* Adds a profile to its event's window, which it opens if there is none, and takes it over. One
 * with no duration only names the window, until its samples come. */
void store_add(struct store *store, enum event event, struct profile *part);
bool store_has_window(const struct store *store, enum event event);

/* Makes rows that follow the window's parts safe from a crash. NULL says that some were missed. */
void store_journal(struct store *store, enum event event, const struct writer *batch);
/* Whether it is time to add all rows so far to the windows, and then to call the next. */
bool store_needs_restart(const struct store *store);
/* Each journal starts again from its window. */
void store_restart_journals(struct store *store);

/* Writes the open windows. */
void store_rotate(struct store *store);

/* Applies retention, unless it ran so lately that it would cost over 1% of a core. */
void store_sweep(struct store *store);

/* Writes the open windows, applies retention and frees. */
void store_close(struct store *store);
