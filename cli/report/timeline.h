/* timeline.h - adds up profiles of any processes and times, given in any order. Context: thread.
 *
 * Levels (inuse_*) are not summed over time: each process counts with its latest profile. */
#pragma once

#include "pprof/model.h"

/* Starts zeroed. */
struct timeline {
	struct profile *merged;
	struct intern processes;
	struct profile **latest; /* by process - 1: not merged yet, as a later one may come */
	struct profile_info *ranges;
	size_t latest_capacity, range_count, range_capacity;
};

/* Takes the profile, even on failure. */
int timeline_add(struct timeline *timeline, struct profile *profile, struct error *error);
/* Narrows both what it has and the profile to the types that they share. */
bool timeline_share_types(struct timeline *timeline, struct profile *profile);
/* Hands over the sum of at least one profile. Its duration leaves out gaps and overlaps. */
int timeline_finish(struct timeline *timeline, struct profile **profile, struct error *error);
void timeline_clear(struct timeline *timeline);
