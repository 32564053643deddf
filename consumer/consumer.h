/* consumer.h - turns ring records into the log's rows, and the names in them into its dictionary.
 * Context: the one thread that is the consumer. */
#pragma once

#include "asgct/walkers.h"
#include "consumer/generation.h"
#include "consumer/log/sample_log.h"
#include "consumer/pause_rows.h"
#include "consumer/source.h"
#include "consumer/thread_names.h"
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
	struct sample_log log;
	struct generation generation;
	struct naming naming;
	struct stack_reader reader;
	struct thread_names names;
	struct track tracks[EVENT_COUNT];
	struct pause_rows pause_rows;
	struct descendant *descendants;
	struct consumer_counters counters;
	struct writer texts; /* of the entry in the making */
	uint64_t jvm_noticed_ns, checkpoint_ns, epoch_ns;
	uint64_t span_salt; /* keeps the ids of different processes' spans apart */
};

/* Before the rest. */
int consumer_prepare(struct consumer *consumer, const struct source *const sources[EVENT_COUNT],
		     struct error *error);

/* Starts, changes or stops sampling. On failure the earlier configuration stands. Make a
 * checkpoint first, so that no rows are held back. */
int consumer_configure(struct consumer *consumer, const struct sampling *config,
		       struct error *error);

/* Reads the rings, and tends the threads and tables. Returns how long it may rest. While a JVM
 * starts it leaves samples for later. At the boundary of a recording it leaves nothing for later,
 * nor any time that a late tick would bring. */
uint64_t consumer_round(struct consumer *consumer, bool at_boundary);

/* Lets cursors read all that the rounds so far have brought. */
void consumer_publish(struct consumer *consumer);

/* The same, and makes a checkpoint. It never calls into a JVM, so it is safe at exit. */
void consumer_checkpoint(struct consumer *consumer);
