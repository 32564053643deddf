/* ahead.h - does numbered jobs on the other cores, a few ahead of a thread that needs their results
 * in order. Context: that thread. */
#pragma once

#include "platform/os/thread.h"

#include <stddef.h>

enum {
	AHEAD_MAX_THREADS = 7,
	AHEAD_MAX_LEAD = 2 * (AHEAD_MAX_THREADS + 1),
};

/* Zero it, and set the first three fields. */
struct ahead {
	void (*work)(size_t job, void *context);
	void *context;
	size_t count;

	pthread_mutex_t lock;
	struct condition changed;
	size_t started, awaited;     /* the next job to start, and the one that is needed */
	size_t done[AHEAD_MAX_LEAD]; /* one more than the latest job that was done in each place */
	struct joinable threads[AHEAD_MAX_THREADS];
	size_t thread_count, lead;
};

/* Without this call, or if no thread starts, ahead_await does each job itself. */
void ahead_start(struct ahead *ahead);
/* Returns once the job is done. Await each in turn. */
void ahead_await(struct ahead *ahead, size_t job);
/* Jobs that have not started are dropped. */
void ahead_stop(struct ahead *ahead);
