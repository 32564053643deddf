#include "pprof/model.h"

#include "base/array.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define COARSEST_MS (UINT32_C(1) << 31)

size_t times_memory(const struct times *times)
{
	return times->count * sizeof(*times->occurrences) +
	       times->list_count * sizeof(*times->lists) + intern_memory(&times->weights);
}

void times_clear(struct times *times)
{
	free(times->occurrences);
	free(times->lists);
	intern_clear(&times->weights);
	*times = (struct times){ 0 };
}

void times_set_resolution(struct profile *profile, uint32_t resolution_ms)
{
	char text[48];

	if (resolution_ms <= profile->times.resolution_ms)
		return;
	profile->times.resolution_ms = resolution_ms;
	snprintf(text, sizeof(text), "coarsened to %" PRIu32 " ms", resolution_ms);
	if (resolution_ms > 1)
		profile_comment(profile, "times", text);
}

static struct occurrence_list *list_of(struct times *times, uint32_t sample)
{
	if (!array_reserve(times->lists, times->list_capacity, sample))
		return NULL;
	while (times->list_count < sample)
		times->lists[times->list_count++] = (struct occurrence_list){ 0 };
	return &times->lists[sample - 1];
}

static bool append(struct times *times, uint32_t sample, int64_t time_ms, const int64_t *values,
		   size_t width)
{
	struct occurrence_list *list = list_of(times, sample);
	uint32_t weight = intern_add(&times->weights, values, width * sizeof(*values));

	if (!list || !weight || times->count == UINT32_MAX ||
	    !array_reserve(times->occurrences, times->capacity, times->count + 1))
		return false;
	times->occurrences[times->count++] = (struct occurrence){ time_ms, 0, weight };
	*(list->last ? &times->occurrences[list->last - 1].next : &list->first) =
		(uint32_t)times->count;
	list->last = (uint32_t)times->count;
	return true;
}

static bool share_span(int64_t time_ms, int64_t other_ms, uint32_t resolution_ms)
{
	return time_ms / resolution_ms == other_ms / resolution_ms;
}

static void add_values(int64_t *sums, const int64_t *values, size_t width)
{
	for (size_t type = 0; type < width; type++)
		sums[type] += values[type];
}

static bool join_last(struct times *times, uint32_t sample, int64_t time_ms, const int64_t *values,
		      size_t width)
{
	uint32_t id = sample <= times->list_count ? times->lists[sample - 1].last : 0;
	struct occurrence *last = id ? &times->occurrences[id - 1] : NULL;
	int64_t sums[PROFILE_MAX_TYPES];

	if (!last || !share_span(last->time_ms, time_ms, times->resolution_ms))
		return false;
	memcpy(sums, times_weight(times, last), width * sizeof(*sums));
	add_values(sums, values, width);
	last->weight = intern_add(&times->weights, sums, width * sizeof(*sums)) ?: last->weight;
	return true;
}

/* How many occurrences a resolution would leave. */
static size_t count_at(const struct times *times, uint32_t resolution_ms)
{
	size_t count = 0;

	for (const struct occurrence *at = times->occurrences;
	     at < times->occurrences + times->count; at++)
		count += !at->next || !share_span(at->time_ms, times_at(times, at->next)->time_ms,
						  resolution_ms);
	return count;
}

static bool copy_coarsely(const struct times *from, uint32_t sample, struct times *into,
			  size_t width)
{
	for (const struct occurrence *at = times_first(from, sample); at;) {
		int64_t time_ms = at->time_ms, sums[PROFILE_MAX_TYPES] = { 0 };

		for (; at && share_span(at->time_ms, time_ms, into->resolution_ms);
		     at = times_at(from, at->next))
			add_values(sums, times_weight(from, at), width);
		if (!append(into, sample, time_ms, sums, width))
			return false;
	}
	return true;
}

/* Halves the occurrences, or gets as near to that as one for each sample allows. */
static void coarsen(struct profile *profile)
{
	struct times *times = &profile->times, coarse = { .resolution_ms = times->resolution_ms };
	size_t fewest = count_at(times, COARSEST_MS), wanted = MAX(times->count / 2, fewest);
	bool copied = true;

	while (coarse.resolution_ms < COARSEST_MS && count_at(times, coarse.resolution_ms) > wanted)
		coarse.resolution_ms = MIN(2 * (uint64_t)coarse.resolution_ms, COARSEST_MS);
	for (uint32_t sample = 1; copied && sample <= times->list_count; sample++)
		copied = copy_coarsely(times, sample, &coarse, profile->type_count);
	if (copied) {
		times_set_resolution(profile, coarse.resolution_ms);
		times_clear(times);
		*times = coarse;
	} else {
		times_clear(&coarse);
	}
	times->coarsened_to = times_memory(times);
}

/* Times take the room that the stacks leave, and give it back as those grow. Waiting for them to
 * grow by half keeps the work of coarsening in proportion. */
static bool is_crowded(const struct profile *profile)
{
	size_t used = times_memory(&profile->times), limit = profile->limit;

	return limit && used > limit / 16 && used > profile->times.coarsened_to / 2 * 3 &&
	       (used > limit / 2 || profile_memory(profile) > limit);
}

void times_add(struct profile *profile, uint32_t sample, int64_t time_ms, const int64_t *values)
{
	struct times *times = &profile->times;

	if (!times->resolution_ms)
		return;
	if (!join_last(times, sample, time_ms, values, profile->type_count))
		append(times, sample, time_ms, values, profile->type_count);
	if (is_crowded(profile))
		coarsen(profile);
}
