#include "cli/report/timeline.h"

#include "platform/base/array.h"
#include "platform/os/clock.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* How old the last record of a process that runs may be. */
#define JOURNAL_LAG_NS (3 * (int64_t)SECOND)

static bool has_levels(const struct profile *profile)
{
	for (size_t type = 0; type < profile->type_count; type++)
		if (profile_type_is_level(profile, type))
			return true;
	return false;
}

/* Frees the profile, which may be NULL. */
static int absorb(struct timeline *timeline, struct profile *profile, struct error *error)
{
	if (!profile)
		return 0;

	int err = process_labels_merge(&timeline->merged, !timeline->has_merged_any, profile,
				       timeline->needs, error);

	timeline->has_merged_any = true;
	profile_free(profile);
	return err;
}

struct process_key timeline_process_key(const struct profile *profile)
{
	struct process_key key;

	snprintf(key.text, sizeof(key.text), "%.32s %.32s %.256s",
		 profile_comment_of(profile, "pid") ?: "",
		 profile_comment_of(profile, "instance") ?: "",
		 profile_comment_of(profile, "host") ?: "");
	return key;
}

/* NULL when out of memory. */
static struct timeline_process *process_of(struct timeline *timeline, const struct profile *profile)
{
	uint32_t known = timeline->processes.count;
	struct process_key key = timeline_process_key(profile);

	if (!array_reserve(timeline->latest, timeline->latest_capacity, (size_t)known + 1))
		return NULL;
	timeline->latest[known] = (struct timeline_process){ .start_ns = INT64_MAX };

	uint32_t process = intern_add(&timeline->processes, key.text, strlen(key.text));

	return process ? &timeline->latest[process - 1] : NULL;
}

static int add_with_levels(struct timeline *timeline, struct profile *profile,
			   struct timeline_input input, struct error *error)
{
	struct timeline_process *process = process_of(timeline, profile);
	struct profile **latest = process ? &process->profile : NULL, *earlier = profile;

	timeline->merged = timeline->merged ?: profile_new_like(profile);
	if (!latest || !timeline->merged) {
		profile_free(profile);
		return profile_explain(-ENOMEM, error);
	}
	process->is_chosen = input.is_chosen;
	if (input.is_window)
		process->start_ns = MIN(process->start_ns, profile->info.time_ns);
	if (!*latest || profile_end_ns(&(*latest)->info) <= profile_end_ns(&profile->info)) {
		earlier = *latest;
		*latest = profile;
	}
	if (earlier)
		profile_forget_levels(earlier);
	return absorb(timeline, earlier, error);
}

int timeline_add(struct timeline *timeline, struct profile *profile, struct timeline_input input,
		 struct error *error)
{
	if (!array_reserve(timeline->ranges, timeline->range_capacity, timeline->range_count + 1)) {
		profile_free(profile);
		return profile_explain(-ENOMEM, error);
	}
	if (input.is_chosen && !timeline->has_chosen)
		timeline->range_count = 0;
	timeline->has_chosen |= input.is_chosen;
	if (input.is_chosen == timeline->has_chosen)
		timeline->ranges[timeline->range_count++] = profile->info;
	if (has_levels(profile) && profile_comment_of(profile, "pid"))
		return add_with_levels(timeline, profile, input, error);
	if (timeline->merged)
		return absorb(timeline, profile, error);
	timeline->merged = profile;
	timeline->has_merged_any = true;
	return 0;
}

bool timeline_share_types(struct timeline *timeline, struct profile *profile)
{
	bool narrowed = profile_keep_types_of(profile, timeline->merged) &&
			profile_keep_types_of(timeline->merged, profile);

	for (uint32_t i = 0; narrowed && i < timeline->processes.count; i++)
		narrowed = !timeline->latest[i].profile ||
			   profile_keep_types_of(timeline->latest[i].profile, profile);
	return narrowed;
}

static int by_start(const void *left, const void *right)
{
	const struct profile_info *a = left, *b = right;

	return (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
}

/* Profiles that do not say when they were are taken not to overlap. */
static int64_t time_covered(struct profile_info *ranges, size_t count)
{
	int64_t covered = 0, reached = 0;

	qsort(ranges, count, sizeof(*ranges), by_start);
	for (size_t i = 0; i < count; i++) {
		int64_t start = ranges[i].time_ns, end = profile_end_ns(&ranges[i]);

		if (start) {
			start = start > reached ? start : reached;
			reached = end > reached ? end : reached;
		}
		if (end > start && __builtin_add_overflow(covered, end - start, &covered))
			return INT64_MAX;
	}
	return covered;
}

#define for_each_with_windows(process, timeline, chosen)                                           \
	for (struct timeline_process * (process) = (timeline)->latest;                             \
	     (process) && (process) < (timeline)->latest + (timeline)->processes.count;            \
	     (process)++)                                                                          \
		if ((process)->start_ns < INT64_MAX && (process)->is_chosen == (chosen))

/* Its windows stop before another's begin, or long before the last. */
bool timeline_has_ended(int64_t start_ns, const struct profile_info *window, struct time_range last)
{
	return (profile_end_ns(window) <= last.from_ns && start_ns < last.from_ns) ||
	       last.to_ns - profile_end_ns(window) - JOURNAL_LAG_NS > window->duration_ns;
}

static void forget_levels_of_ended(struct timeline *timeline, bool chosen)
{
	struct time_range last = { 0 };

	for_each_with_windows(process, timeline, chosen)
	{
		last.from_ns = MAX(last.from_ns, process->start_ns);
		last.to_ns = MAX(last.to_ns, profile_end_ns(&process->profile->info));
	}
	for_each_with_windows(process, timeline, chosen)
	{
		if (timeline_has_ended(process->start_ns, &process->profile->info, last))
			profile_forget_levels(process->profile);
	}
}

int timeline_finish(struct timeline *timeline, struct profile **profile, struct error *error)
{
	forget_levels_of_ended(timeline, false);
	forget_levels_of_ended(timeline, true);
	for (uint32_t i = 0; i < timeline->processes.count; i++) {
		int err = absorb(timeline, timeline->latest[i].profile, error);

		timeline->latest[i].profile = NULL;
		if (err)
			return err;
	}
	*profile = timeline->merged;
	process_labels_list_merged(*profile);
	(*profile)->info.duration_ns = time_covered(timeline->ranges, timeline->range_count);
	if (timeline->has_chosen)
		(*profile)->info.time_ns = timeline->ranges[0].time_ns;
	timeline->merged = NULL;
	return 0;
}

void timeline_clear(struct timeline *timeline)
{
	for (uint32_t i = 0; i < timeline->processes.count; i++)
		profile_free(timeline->latest[i].profile);
	profile_free(timeline->merged);
	intern_clear(&timeline->processes);
	free(timeline->latest);
	free(timeline->ranges);
	*timeline = (struct timeline){ 0 };
}
