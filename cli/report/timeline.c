#include "cli/report/timeline.h"

#include "platform/base/array.h"
#include "platform/os/clock.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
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
	int err = profile ? profile_merge(timeline->merged, profile, error) : 0;

	profile_free(profile);
	return err;
}

/* NULL when out of memory. */
static struct timeline_process *process_of(struct timeline *timeline, const struct profile *profile)
{
	uint32_t known = timeline->processes.count;
	char key[512];
	int size =
		snprintf(key, sizeof(key), "%.32s %.32s %.256s", profile_comment_of(profile, "pid"),
			 profile_comment_of(profile, "instance") ?: "",
			 profile_comment_of(profile, "host") ?: "");

	if (!array_reserve(timeline->latest, timeline->latest_capacity, (size_t)known + 1))
		return NULL;
	timeline->latest[known] = (struct timeline_process){ .start_ns = INT64_MAX };

	uint32_t process = intern_add(&timeline->processes, key, (size_t)size);

	return process ? &timeline->latest[process - 1] : NULL;
}

static int add_with_levels(struct timeline *timeline, struct profile *profile, bool is_window,
			   struct error *error)
{
	struct timeline_process *process = process_of(timeline, profile);
	struct profile **latest = process ? &process->profile : NULL, *earlier = profile;

	timeline->merged = timeline->merged ?: profile_new_like(profile);
	if (!latest || !timeline->merged) {
		profile_free(profile);
		return profile_explain(-ENOMEM, error);
	}
	if (is_window)
		process->start_ns = MIN(process->start_ns, profile->info.time_ns);
	if (!*latest || profile_end_ns(&(*latest)->info) <= profile_end_ns(&profile->info)) {
		earlier = *latest;
		*latest = profile;
	}
	if (earlier)
		profile_forget_levels(earlier);
	return absorb(timeline, earlier, error);
}

int timeline_add(struct timeline *timeline, struct profile *profile, bool is_window,
		 struct error *error)
{
	if (!array_reserve(timeline->ranges, timeline->range_capacity, timeline->range_count + 1)) {
		profile_free(profile);
		return profile_explain(-ENOMEM, error);
	}
	timeline->ranges[timeline->range_count++] = profile->info;
	if (has_levels(profile) && profile_comment_of(profile, "pid"))
		return add_with_levels(timeline, profile, is_window, error);
	if (timeline->merged)
		return absorb(timeline, profile, error);
	timeline->merged = profile;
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

#define for_each_with_windows(process, timeline)                                                   \
	for (struct timeline_process * (process) = (timeline)->latest;                             \
	     (process) && (process) < (timeline)->latest + (timeline)->processes.count;            \
	     (process)++)                                                                          \
		if ((process)->start_ns < INT64_MAX)

/* A process has ended if its windows stop before another's begin, or long before the last. */
static void forget_levels_of_ended(struct timeline *timeline)
{
	int64_t last_start_ns = 0, last_end_ns = 0;

	for_each_with_windows(process, timeline)
	{
		last_start_ns = MAX(last_start_ns, process->start_ns);
		last_end_ns = MAX(last_end_ns, profile_end_ns(&process->profile->info));
	}
	for_each_with_windows(process, timeline)
	{
		const struct profile_info *info = &process->profile->info;

		if ((profile_end_ns(info) <= last_start_ns && process->start_ns < last_start_ns) ||
		    last_end_ns - profile_end_ns(info) - JOURNAL_LAG_NS > info->duration_ns)
			profile_forget_levels(process->profile);
	}
}

int timeline_finish(struct timeline *timeline, struct profile **profile, struct error *error)
{
	forget_levels_of_ended(timeline);
	for (uint32_t i = 0; i < timeline->processes.count; i++) {
		int err = absorb(timeline, timeline->latest[i].profile, error);

		timeline->latest[i].profile = NULL;
		if (err)
			return err;
	}
	*profile = timeline->merged;
	(*profile)->info.duration_ns = time_covered(timeline->ranges, timeline->range_count);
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
