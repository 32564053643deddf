/* continuous.h - the always-on readers: rotating files, the recent past, listen and push.
 * Context: any thread. */
#pragma once

#include "options/options.h"
#include "pprof/profile.h"

#include <stdio.h>

struct continuous;

/* True if the options ask for any of dir, listen or push. */
bool continuous_wanted(const struct options *options);

/* Checks what can be checked (directory, port, token, URL) before anything samples. */
int continuous_start(const struct options *options, struct continuous **continuous,
		     struct error *error);

/* Closes the open window and frees. Bounded in time, so it is safe at exit. */
void continuous_stop(struct continuous *continuous);

/* The last `span_ns` of an event, or as much as is kept; the caller frees it. */
int continuous_recent(struct continuous *continuous, enum event event, uint64_t span_ns,
		      struct profile **profile, struct error *error);

struct continuous_status {
	uint64_t files_written, write_failures;
	uint64_t scrapes;
	uint64_t pushed, push_failures, push_dropped;
};

struct continuous_status continuous_status(struct continuous *continuous);

/* In the child of a fork: closes inherited descriptors, and writes and frees nothing. */
void continuous_abandon(struct continuous *continuous);
