/* batch.h - adds events to a profile, several at a time so that their cache misses overlap.
 * Context: thread. */
#pragma once

#include "formats/jfr/samples.h"

enum {
	JFR_BATCH_EVENTS = 32
};

/* Set the first three, and zero the rest. */
struct jfr_batch {
	struct jfr_samples *samples;
	bool are_timed, are_waits;
	int err; /* of profile_add or jfr_sample_of */
	size_t count;
	struct jfr_event {
		struct jfr_sample_key key;
		uint64_t end_ticks, duration_ticks;
		int64_t count, amount;
		uint32_t sample;
	} events[JFR_BATCH_EVENTS];
};

/* `amount` is that of each sample that the event counts. */
void jfr_batch_add(struct jfr_batch *batch, const struct jfr_values *values, enum jfr_state state,
		   int64_t amount);
/* Returns the first error. */
int jfr_batch_flush(struct jfr_batch *batch);
