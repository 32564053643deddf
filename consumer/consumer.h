/* consumer.h - the thread that turns ring records into profiles. Context: any thread. */
#pragma once

#include "asgct/walkers.h"
#include "pprof/profile.h"
#include "sampler/sampler.h"

/* Starts, changes or stops sampling. On failure the earlier configuration stands. Cut first, so
 * that a slice has one period. */
int consumer_configure(const struct sampling *config, struct error *error);

/* Hands over what was sampled since the last cut: for each event that is on a profile that the
 * caller frees, else NULL. Every sample is in exactly one slice. It never calls into a JVM, so it
 * is safe at exit. */
void consumer_cut(struct profile *slices[EVENT_COUNT]);

/* Counters run from the start of the process. */
struct consumer_status {
	struct sampling config; /* with the engine and walker in use */
	uint64_t samples, broken, lost;
	uint64_t unsampled_ns;
	uint64_t consumer_cpu_ns;
	uint64_t threads, methods, sites;
};

void consumer_status(struct consumer_status *status);

/* For pthread_atfork. The child is left with sampling off and no samples. */
void consumer_before_fork(void);
void consumer_after_fork(bool in_child);
