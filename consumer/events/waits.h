/* waits.h - which waits for a lock are recorded. Context: thread. */
#pragma once

#include "platform/base/event.h"
#include "platform/os/random.h"
#include "sampler/sample.h"

/* Waits of at least `threshold_ns` all are. A shorter one is with a chance in proportion to its
 * length, and then counts as that long. The count is zero if this one is not. */
static inline struct sample_header waits_draw(uint64_t waited_ns, uint64_t threshold_ns)
{
	struct sample_header header = { .event = EVENT_LOCK, .count = 1, .amount = waited_ns };

	if (waited_ns < threshold_ns) {
		double chance = (double)waited_ns / (double)threshold_ns;

		header.count = random_fraction() < chance ? (uint32_t)random_round(1 / chance) : 0;
		header.amount = threshold_ns;
	}
	return header;
}
