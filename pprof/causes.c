#include "pprof/causes.h"

#include "pprof/model.h"

#include <string.h>

const struct cause_info cause_table[CAUSE_COUNT] = {
	[CAUSE_RUNNING] = { .name = "running" },
	[CAUSE_RUNNABLE] = { "runnable", "cpu", "[waiting for a CPU]" },
	[CAUSE_PAUSED] = { "paused", "pause", "[paused by the JVM]" },
	[CAUSE_LOCK] = { "lock", .waits_for = "lock" },
	[CAUSE_WAITING] = { .name = "waiting" },
	[CAUSE_THROTTLED] = { "throttled", "throttling", "[throttled by the cgroup]" },
};

enum cause cause_of(const struct profile *profile, uint32_t sample)
{
	const char *waits_for = profile_label_of(profile, sample, LABEL_WAITS_FOR);
	const char *state = profile_label_of(profile, sample, "state");

	for (enum cause cause = 0; waits_for && cause < CAUSE_COUNT; cause++)
		if (cause_table[cause].waits_for &&
		    strcmp(cause_table[cause].waits_for, waits_for) == 0)
			return cause;
	if (!state || strcmp(state, "sleeping") != 0)
		return CAUSE_RUNNING;
	return profile_label_of(profile, sample, "blocked") ? CAUSE_LOCK : CAUSE_WAITING;
}
