/* timeline.h - adds up profiles of any processes and times, given in any order. Context: thread.
 *
 * Levels (inuse_*) are not summed over time: each process counts with its latest profile. Among
 * the windows of `dir`, one that had ended by the last of them does not count. */
#pragma once

#include "cli/report/process_labels.h"

/* Zero it, and set `needs`. */
struct timeline {
	struct label_needs needs;
	bool has_merged_any, has_chosen;
	struct profile *merged;
	struct intern processes;
	struct timeline_process {
		struct profile *profile; /* not merged yet, as a later one may come */
		int64_t start_ns;	 /* of its windows; INT64_MAX if it has none */
		bool is_chosen;
	} * latest; /* by process - 1 */
	struct profile_info *ranges;
	size_t latest_capacity, range_count, range_capacity;
};

struct timeline_input {
	bool is_window;
	/* The filters ask for its process. If any is, the others add to neither the duration nor
	 * the time at which levels are taken. */
	bool is_chosen;
};

/* Takes the profile, even on failure. */
int timeline_add(struct timeline *timeline, struct profile *profile, struct timeline_input input,
		 struct error *error);
/* Narrows both what it has and the profile to the types that they share. */
bool timeline_share_types(struct timeline *timeline, struct profile *profile);
/* Hands over the sum of at least one profile. Its duration leaves out gaps and overlaps. */
int timeline_finish(struct timeline *timeline, struct profile **profile, struct error *error);
void timeline_clear(struct timeline *timeline);

/* The same for all profiles of one run of a process. */
struct process_key {
	char text[384];
};

struct process_key timeline_process_key(const struct profile *profile);
/* Whether a process had ended, by the start of its first window and by its last window. `last` has
 * the latest of such starts and ends among all processes. */
bool timeline_has_ended(int64_t start_ns, const struct profile_info *window,
			struct time_range last);
