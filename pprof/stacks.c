#include "pprof/stacks.h"

#include <sys/param.h>

uint32_t stacks_extend(struct intern *stacks, bool may_add, uint32_t callers,
		       const uint32_t *frames, size_t count)
{
	uint8_t bytes[(1 + STACKS_SEGMENT_FRAMES) * VARINT_MAX_BYTES];

	do {
		size_t rest = count - MIN(count, STACKS_SEGMENT_FRAMES);
		uint8_t *end = varint_put(bytes, callers);

		for (size_t i = rest; i < count; i++)
			end = varint_put(end, frames[i]);
		callers = may_add ? intern_add(stacks, bytes, (size_t)(end - bytes))
				  : intern_find(stacks, bytes, (size_t)(end - bytes));
		count = rest;
	} while (callers && count);
	return callers;
}
