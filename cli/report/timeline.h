/* timeline.h - adds up profiles of any processes and times, given in any order. Context: thread.
 *
 * Levels (inuse_*) are not summed over time: each process counts with its latest profile. Among
 * the windows of `dir`, one that had ended by the last of them does not count. */
#pragma once

#include "pprof/model.h"

/* Starts zeroed. */
struct timeline {
	struct profile *merged;
	struct intern processes;
	struct timeline_process {
		struct profile *profile; /* not merged yet, as a later one may come */
		int64_t start_ns;	 /* of its windows; INT64_MAX if it has none */
	} * latest;			 /* by process - 1 */
	struct profile_info *ranges;
	size_t latest_capacity, range_count, range_capacity;
};

/* Takes the profile, even on failure. */
int timeline_add(struct timeline *timeline, struct profile *profile, bool is_window,
		 struct error *error);
/* Narrows both what it has and the profile to the types that they share. */
bool timeline_share_types(struct timeline *timeline, struct profile *profile);
/* Hands over the sum of at least one profile. Its duration leaves out gaps and overlaps. */
int timeline_finish(struct timeline *timeline, struct profile **profile, struct error *error);
void timeline_clear(struct timeline *timeline);
