#include "pprof/stacks.h"

enum {
	SEGMENT_FRAMES = 16
};

struct segment {
	uint8_t bytes[(1 + SEGMENT_FRAMES) * VARINT_MAX_BYTES];
	size_t size;
};

/* Takes the outermost frames off the stack. */
static void cut_segment(struct segment *segment, uint32_t parent, const uint32_t *frames,
			size_t *count)
{
	size_t rest = *count > SEGMENT_FRAMES ? *count - SEGMENT_FRAMES : 0;
	uint8_t *at = varint_put(segment->bytes, parent);

	for (size_t i = rest; i < *count; i++)
		at = varint_put(at, frames[i]);
	segment->size = (size_t)(at - segment->bytes);
	*count = rest;
}

uint32_t stacks_add(struct intern *stacks, const uint32_t *frames, size_t count)
{
	struct segment segment;
	uint32_t id = 0;

	do {
		cut_segment(&segment, id, frames, &count);
		id = intern_add(stacks, segment.bytes, segment.size);
	} while (id && count);
	return id;
}

uint32_t stacks_find(const struct intern *stacks, const uint32_t *frames, size_t count)
{
	struct segment segment;
	uint32_t id = 0;

	do {
		cut_segment(&segment, id, frames, &count);
		id = intern_find(stacks, segment.bytes, segment.size);
	} while (id && count);
	return id;
}
