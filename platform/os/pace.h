/* pace.h - spaces out a poll that stands for the time since the last, and bounds its cost.
 * Context: the one thread that polls. */
#pragma once

#include <stdint.h>

/* A zeroed one has not polled yet. */
struct pace {
	uint64_t polled_at_ns, cpu_ns, last_cost_ns;
};

/* Returns the time since the last poll, which is zero at the first. */
uint64_t pace_begin(struct pace *pace);
/* Returns how long to rest: about `interval_ns`, or longer if polls would otherwise take more than
 * one part in `share` of a CPU. */
uint64_t pace_end(struct pace *pace, uint64_t interval_ns, unsigned share);
