/* stack.h - reads a trace into a slice's locations, and teaches the tables what it brought.
 * Context: the consumer. */
#pragma once

#include "consumer/slice.h"

struct stack {
	const uint32_t *locations; /* leaf first; valid until the next stack_read */
	size_t count;
	bool broken;
	struct trace_name name; /* of the Java thread; its size is zero if the trace has none */
	const char *name_bytes;
};

/* Frames past `depth` give way to [truncated]. False when out of memory. */
bool stack_read(struct slice *slice, const uint64_t *words, size_t count, unsigned depth,
		struct stack *stack);
