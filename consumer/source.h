/* source.h - what the consumer needs to know of an event. Each has a file in events/.
 * Context: the consumer. */
#pragma once

#include "consumer/slice.h"
#include "jvm/events.h"
#include "sampler/sampler.h"

struct consumer;

/* An event at work. */
struct track {
	const struct source *source;
	struct consumer *consumer;
	enum event event;
	struct slice slice;
	void *state; /* the source's own, zeroed whenever the event comes on; NULL while it is off
		      */
};

/* Every member may be left out. The child of a fork starts afresh, so it needs no hook. */
struct source {
	size_t state_size;
	/* The stub through which code asks the VM for memory or a lock would split a site by tier.
	 */
	bool hides_leaf_stubs;

	const char *hidden_leaves; /* how their names begin */

	/* What makes its records: signals, a job inside the JVM, or whatever `configure` starts. */
	void (*ask_for_signals)(struct sampler_config *signals, uint64_t interval);
	const struct jvm_job *job;
	/* Whenever sampling changes while the event is wanted. `stop` follows, on failure too. */
	int (*configure)(struct track *track, const struct sampling *config, struct error *error);
	void (*before_round)(struct track *track);

	/* True if it has dealt with the record. Otherwise that is a sample, with a trace. */
	bool (*take)(struct track *track, const struct sample_header *header);
	/* Right after a sample has gone into the slice. */
	void (*added)(struct track *track, const struct sample_header *header);
	void (*after_round)(struct track *track);
	void (*before_cut)(struct track *track);
	/* The next slice is open and empty, or NULL when out of memory. */
	void (*after_cut)(struct track *track, const struct profile *closed);
	/* Ends what it has started, and frees what its state points to. */
	void (*stop)(struct track *track);
};
