/* trend.h - a level, such as inuse_space, in each step of time. As in a timeline, each process
 * counts with its latest profile there, unless it had ended. Context: thread. */
#pragma once

#include "cli/report/matrix.h"
#include "cli/report/timeline.h"

/* Starts zeroed. */
struct trend {
	struct matrix pending; /* of the profile that is being added */
	struct intern processes, steps, places;
	struct trend_place *latest; /* of each process in each step; by place - 1 */
	size_t capacity;
	bool has_chosen;   /* then the other processes do not count */
	uint32_t nameless; /* profiles that name no process, each of which counts */
};

/* All are false when out of memory. */
bool trend_add(struct trend *trend, uint32_t function, int64_t value);
/* Says which profile the values since the last call were of. */
bool trend_end_profile(struct trend *trend, const struct profile *profile,
		       struct timeline_input input, int64_t step_ns);
/* Hands over the values that count, and a function of 0 for each step that a profile covers. */
bool trend_finish(const struct trend *trend, int64_t step_ns,
		  bool (*take)(int64_t start_ns, uint32_t function, int64_t value, void *context),
		  void *context);
void trend_clear(struct trend *trend);
