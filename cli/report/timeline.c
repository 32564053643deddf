#include "cli/report/timeline.h"

#include "platform/base/array.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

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

/* Where the latest profile of this one's process is held, or NULL when out of memory. */
static struct profile **latest_of(struct timeline *timeline, const struct profile *profile)
{
	uint32_t known = timeline->processes.count;
	char key[512];
	int size = snprintf(key, sizeof(key), "%.32s %.256s", profile_comment_of(profile, "pid"),
			    profile_comment_of(profile, "host") ?: "");

	if (!array_reserve(timeline->latest, timeline->latest_capacity, (size_t)known + 1))
		return NULL;
	timeline->latest[known] = NULL;

	uint32_t process = intern_add(&timeline->processes, key, (size_t)size);

	return process ? &timeline->latest[process - 1] : NULL;
}

static int add_with_levels(struct timeline *timeline, struct profile *profile, struct error *error)
{
	struct profile **latest = latest_of(timeline, profile), *earlier = profile;

	timeline->merged = timeline->merged ?: profile_new_like(profile);
	if (!latest || !timeline->merged) {
		profile_free(profile);
		return profile_explain(-ENOMEM, error);
	}
	if (!*latest || profile_end_ns(&(*latest)->info) <= profile_end_ns(&profile->info)) {
		earlier = *latest;
		*latest = profile;
	}
	if (earlier)
		profile_forget_levels(earlier);
	return absorb(timeline, earlier, error);
}

int timeline_add(struct timeline *timeline, struct profile *profile, struct error *error)
{
	if (!array_reserve(timeline->ranges, timeline->range_capacity, timeline->range_count + 1)) {
		profile_free(profile);
		return profile_explain(-ENOMEM, error);
	}
	timeline->ranges[timeline->range_count++] = profile->info;
	if (has_levels(profile) && profile_comment_of(profile, "pid"))
		return add_with_levels(timeline, profile, error);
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
		narrowed =
			!timeline->latest[i] || profile_keep_types_of(timeline->latest[i], profile);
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

int timeline_finish(struct timeline *timeline, struct profile **profile, struct error *error)
{
	for (uint32_t i = 0; i < timeline->processes.count; i++) {
		int err = absorb(timeline, timeline->latest[i], error);

		timeline->latest[i] = NULL;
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
		profile_free(timeline->latest[i]);
	profile_free(timeline->merged);
	intern_clear(&timeline->processes);
	free(timeline->latest);
	free(timeline->ranges);
	*timeline = (struct timeline){ 0 };
}
