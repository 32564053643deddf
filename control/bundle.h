/* bundle.h - a recording's result: one profile for each event. A zeroed bundle is empty.
 * Context: thread; one at a time for each bundle. */
#pragma once

#include "pprof/profile.h"

#include <limits.h>
#include <sys/types.h>

struct bundle {
	struct profile *profiles[EVENT_COUNT];
};

/* Adds a copy of a slice that follows those already there. */
int bundle_add(struct bundle *bundle, enum event event, const struct profile *slice,
	       struct error *error);
int bundle_add_all(struct bundle *bundle, const struct bundle *slices, struct error *error);
void bundle_clear(struct bundle *bundle);

/* EVENT_BITs. */
unsigned bundle_events(const struct bundle *bundle);
int64_t bundle_samples(const struct bundle *bundle);

struct bundle_target {
	const char *pattern; /* as for `out` */
	pid_t pid;
	bool needs_pid; /* the plain name belongs to another process */
	bool threads;
};

int bundle_path(const struct bundle *bundle, enum event event, const struct bundle_target *target,
		char path[PATH_MAX], struct error *error);

/* Writes a file for each event, and goes on after a failure. */
int bundle_save(const struct bundle *bundle, const struct bundle_target *target,
		struct error *error);
