/* native_walk.h - a walk of native frames and its reading, without the rest of the profiler. */
#pragma once

#include "walker/native.h"

enum {
	MAX_FRAMES = 128,
	TRACE_WORDS = 2048,
};

struct walk {
	uint64_t words[TRACE_WORDS];
	size_t word_count, depth;
	struct frame frames[MAX_FRAMES];
	enum native_step end;
};

static inline void walk_from(const ucontext_t *context, struct walk *walk)
{
	struct frame frame = frame_interrupted(context);
	struct guard guard = { 0 };
	struct native_cursor cursor = { .guard = &guard };
	struct trace trace = { .at = walk->words, .end = walk->words + TRACE_WORDS };

	walk->depth = 0;
	do {
		walk->frames[walk->depth++] = frame;
		walk->end = native_step(&cursor, &frame, &trace);
	} while (walk->end == NATIVE_STEPPED && walk->depth < MAX_FRAMES);
	walk->word_count = (size_t)(trace.at - walk->words);
}

/* Does what the consumer does with a record. Returns the number of frames. */
static inline size_t walk_read(const struct walk *walk, struct native_frame frames[MAX_FRAMES])
{
	size_t count = 0;
	bool is_frame;

	for (size_t at = 0; at < walk->word_count; count += is_frame)
		at += native_read(walk->words + at, walk->word_count - at, &frames[count],
				  &is_frame);
	while (native_maintain())
		;
	return count;
}
