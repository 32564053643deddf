/* throttling.h - notices when the process's cgroup has been out of CPU quota. Context: one
 * thread of ours. The kernel counts such a time as it ends. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct throttling {
	uint64_t end_ns; /* CLOCK_MONOTONIC */
	uint64_t length_ns;
	uint64_t periods, throttled_ns; /* as cpu.stat counts them: the second for each CPU */
};

/* A zeroed one has not looked yet. */
struct throttling_watch {
	char path[512]; /* of cpu.stat; "" if there is no quota */
	uint64_t quota_ns, period_ns;
	uint64_t periods, throttled_ns;
	uint64_t found_ns, read_ns;
	uint64_t suspected_ns; /* the caller sets it whenever a thread has waited for a CPU */
};

/* Call it often. True if the cgroup has been throttled since the last time. */
bool throttling_poll(struct throttling_watch *watch, uint64_t now_ns, struct throttling *found);
