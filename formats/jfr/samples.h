/* samples.h - turns a chunk's stacks, threads and classes into a profile's samples.
 * Context: thread. */
#pragma once

#include "formats/jfr/chunk.h"
#include "formats/jfr/memo.h"
#include "pprof/model.h"

enum jfr_state {
	JFR_NO_STATE,
	JFR_RUNNING,
	JFR_SLEEPING,
	JFR_LOST,
};

enum {
	JFR_KEY_WORDS = 4
};

/* An event's constants. */
struct jfr_sample_key {
	union {
		struct {
			uint64_t stack, thread, class, state;
		};
		uint64_t words[JFR_KEY_WORDS];
	};
};

/* Set the first two, and zero the rest. Keys mean nothing beyond their chunk. */
struct jfr_samples {
	struct jfr_chunk *chunk;
	struct profile *profile;
	uint64_t frame_count;

	struct jfr_memo samples, spellings, methods, classes, threads;
	struct writer text;
	uint32_t *stack;
	size_t stack_capacity;
};

/* Finds the sample, or adds it with no values. Returns 0, -ENOMEM, or -EFBIG for too many frames.
 */
int jfr_sample_of(struct jfr_samples *samples, const struct jfr_sample_key *key, uint32_t *sample);
void jfr_samples_clear(struct jfr_samples *samples);
