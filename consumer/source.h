/* source.h - what the consumer needs to know of an event. Each has a file in events/.
 * Context: the consumer. */
#pragma once

#include "consumer/log/row.h"
#include "jvm/events.h"
#include "platform/base/writer.h"
#include "sampler/sampler.h"

struct consumer;
struct stack;

/* An event at work. */
struct track {
	const struct source *source;
	struct consumer *consumer;
	enum event event;
	uint64_t period; /* zero while the event is off */
	/* The source's own, zeroed whenever the event comes on; NULL while it is off. */
	void *state;
};

/* Every member may be left out. The child of a fork starts afresh, so it needs no hook. */
struct source {
	size_t state_size;
	/* The stub through which code asks the VM for memory or a lock would split a site by tier.
	 */
	bool hides_leaf_stubs;

	/* The amount of a single sample is the time that led up to it. */
	bool amount_is_time_before;

	/* The class that a record names is a label, and not its leaf. */
	bool has_class_label;

	const char *hidden_leaves; /* how their names begin */

	/* Context: as for sources_prepare, if the event may come on. */
	void (*prepare)(bool is_in_main);
	/* What makes its records: signals, a job inside the JVM, or whatever `configure` starts. */
	void (*ask_for_signals)(struct sampler_config *signals, uint64_t interval);
	const struct jvm_job *job;
	/* Whenever sampling changes while the event is wanted. `stop` follows, on failure too. */
	int (*configure)(struct track *track, const struct sampling *config, struct error *error);
	void (*before_round)(struct track *track);

	/* True if it has dealt with the record. Otherwise that is a sample, with a trace. */
	bool (*take)(struct track *track, const struct sample_header *header);
	/* If given, it gets each sample that has a stack, to append when it sees fit. */
	void (*keep)(struct track *track, const struct sample_header *header, struct row row,
		     const struct stack *stack);
	/* Right after a sample has gone into the log. */
	void (*added)(struct track *track, const struct sample_header *header,
		      const struct row *row);
	void (*after_round)(struct track *track);
	/* Appends what it has held back to make fewer rows, since a reader wants it. At a
	 * checkpoint nothing may stay behind. */
	void (*flush)(struct track *track, bool is_checkpoint);

	/* At a checkpoint, in this order. Comments go through track_comment. */
	void (*before_checkpoint)(struct track *track, struct writer *comments);
	void (*add_levels)(struct track *track);

	/* A new generation begins: passes each row that it holds to track_carry. */
	void (*carry)(struct track *track);
	/* Ends what it has started, and frees what its state points to. */
	void (*stop)(struct track *track);
};
