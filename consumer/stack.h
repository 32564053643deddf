/* stack.h - reads a trace into the dictionary's frames, and teaches the tables what it brought.
 * Context: the consumer. */
#pragma once

#include "consumer/inlining/inlined.h"
#include "consumer/naming.h"
#include "platform/base/writer.h"
#include "walker/native/evidence.h"

/* Zeroed but for the first two, it is ready. The rest is kept between samples, to save allocating.
 */
struct stack_reader {
	struct methods *methods;
	struct naming *naming;
	uint32_t *frames;
	struct method **copies;
	struct scope *scopes;
	size_t frame_capacity, copy_capacity, scope_capacity;
	struct writer text;
	struct inlined_finder finder;
	struct perf_map perf_map;
	struct evidence evidence;
};

struct stack {
	bool hides_leaf_stubs;	/* the caller sets it, and zeroes the rest */
	const uint32_t *frames; /* leaf first; valid until the next stack_read */
	size_t count;
	bool broken, has_carrier;
	struct trace_name name; /* of the Java thread; its size is zero if the trace has none */
	const char *name_bytes;
};

/* Frames past `depth` give way to [truncated]. False when out of memory. */
bool stack_read(struct stack_reader *kept, const uint64_t *words, size_t count, unsigned depth,
		struct stack *stack);

/* Puts a frame in front of the stack that was last read. */
void stack_add_leaf(struct stack_reader *kept, struct stack *stack, uint32_t leaf);
