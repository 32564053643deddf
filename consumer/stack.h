/* stack.h - reads a trace into a slice's locations, and teaches the tables what it brought.
 * Context: the consumer. */
#pragma once

#include "consumer/inlining/inlined.h"
#include "consumer/slice.h"
#include "platform/base/writer.h"
#include "walker/native/perf_map.h"

/* Zeroed but for its methods, it is ready. The rest is kept between samples, to save allocating. */
struct stack_reader {
	struct methods *methods;
	uint32_t *locations;
	struct method **copies;
	struct scope *scopes;
	size_t location_capacity, copy_capacity, scope_capacity;
	struct writer text;
	struct inlined_finder finder;
	struct perf_map perf_map;
};

struct stack {
	const uint32_t *locations; /* leaf first; valid until the next stack_read */
	size_t count;
	bool broken, has_carrier;
	struct trace_name name; /* of the Java thread; its size is zero if the trace has none */
	const char *name_bytes;
};

/* Frames past `depth` give way to [truncated]. False when out of memory. */
bool stack_read(struct stack_reader *kept, struct slice *slice, const uint64_t *words, size_t count,
		unsigned depth, struct stack *stack);

/* Puts a location in front of the stack that was last read. */
void stack_add_leaf(struct stack_reader *kept, struct stack *stack, uint32_t leaf);
