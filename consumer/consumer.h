/* consumer.h - turns ring records into slices: a profile for each event, in which every sample has
 * its time. Context: the one thread that is the consumer. */
#pragma once

#include "asgct/walkers.h"
#include "consumer/source.h"
#include "consumer/thread_names.h"
#include "pprof/bundle.h"
#include "walker/tables.h"

/* They run from the start of the process. */
struct consumer_counters {
	uint64_t samples, broken, lost, unsampled_ns;
};

/* A zeroed one is off. */
struct consumer {
	struct sampling config;
	struct ringbuf *_Atomic rings;
	struct sampler sampler;
	struct walkers walkers;
	struct walker_tables tables;
	struct methods methods;
	struct stack_reader reader;
	struct thread_names names;
	struct track tracks[EVENT_COUNT];
	struct consumer_counters counters;
	uint64_t jvm_noticed_ns;
};

/* Context: any thread, before the rest. */
int consumer_prepare(struct consumer *consumer, const struct source *const sources[EVENT_COUNT],
		     struct error *error);

/* Starts, changes or stops sampling. On failure the earlier configuration stands. Cut first, so
 * that a slice has one period. */
int consumer_configure(struct consumer *consumer, const struct sampling *config,
		       struct error *error);

/* Reads the rings, and tends the threads and tables. Returns how long it may rest. While a JVM
 * starts it leaves samples for later. At the boundary of a recording it leaves nothing for later,
 * nor any time that a late tick would bring. */
uint64_t consumer_round(struct consumer *consumer, bool at_boundary);

/* Hands over what was read since the last cut, for each event that is on. Every sample is in
 * exactly one slice. It never calls into a JVM, so it is safe at exit. */
struct bundle consumer_cut(struct consumer *consumer);
