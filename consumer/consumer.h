/* consumer.h - the thread that turns ring records into profiles. Context: any thread. */
#pragma once

#include "asgct/walkers.h"
#include "pprof/profile.h"
#include "sampler/sampler.h"

struct consumer_config {
	unsigned events; /* EVENT_BITs; zero stops sampling */
	/* Nanoseconds for cpu and wall, bytes for alloc, nanoseconds of waiting for lock. */
	uint64_t interval[EVENT_COUNT];
	unsigned depth;
	enum engine engine;
	enum walker walker;
	int signal;
	bool show_hidden;
};

/* The most that one slice, or one recording of one event, may hold. */
#define PROFILE_LIMIT_BYTES ((size_t)32 << 20)

/* Starts, changes or stops sampling. On failure the earlier configuration stands. Cut first, so
 * that a slice has one period. */
int consumer_configure(const struct consumer_config *config, struct error *error);

/* Hands over what was sampled since the last cut: for each event that is on a profile that the
 * caller frees, else NULL. Every sample is in exactly one slice. It never calls into a JVM, so it
 * is safe at exit. */
void consumer_cut(struct profile *slices[EVENT_COUNT]);

/* Counters run from the start of the process. */
struct consumer_status {
	struct consumer_config config; /* with the engine and walker in use */
	uint64_t samples, broken, lost;
	uint64_t unsampled_ns;
	uint64_t consumer_cpu_ns;
	uint64_t threads, methods, sites;
};

void consumer_status(struct consumer_status *status);

/* For pthread_atfork. The child is left with sampling off and no samples. */
void consumer_before_fork(void);
void consumer_after_fork(bool in_child);
