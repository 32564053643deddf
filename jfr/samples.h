/* samples.h - turns a chunk's stacks, threads and classes into a profile's samples.
 * Context: thread. */
#pragma once

#include "jfr/chunk.h"
#include "pprof/model.h"

/* The keys of an event's constants. A key of an intern table, so it has no padding. */
struct jfr_sample_key {
	uint64_t stack, thread, class;
	enum {
		JFR_NO_STATE,
		JFR_RUNNING,
		JFR_SLEEPING,
	} state;
	uint32_t is_lost;
};

/* Set the first two, and zero the rest. Keys mean nothing beyond their chunk. */
struct jfr_samples {
	struct jfr_chunk *chunk;
	struct profile *profile;
	uint64_t frame_count;

	struct jfr_memo {
		struct intern keys;
		uint32_t *ids; /* by key */
		size_t capacity;
	} samples, frames;
	struct writer text;
	uint32_t *stack;
	size_t stack_capacity;
};

/* Finds the sample, or adds it with no values. Returns 0, -ENOMEM, or -EFBIG for too many frames.
 */
int jfr_sample_of(struct jfr_samples *samples, const struct jfr_sample_key *key, uint32_t *sample);
void jfr_samples_clear(struct jfr_samples *samples);
