#include "pprof/model.h"

#include "platform/base/array.h"

#include <inttypes.h>
#include <math.h>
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

void times_forget(struct profile *profile)
{
	times_clear(&profile->times);
	spans_clear(&profile->spans);
	pauses_clear(&profile->pauses);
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

static bool append(struct times *times, uint32_t sample, int64_t time_ms, uint32_t span,
		   const int64_t *values, size_t width)
{
	struct occurrence_list *list = list_of(times, sample);
	uint32_t weight = intern_add(&times->weights, values, width * sizeof(*values));

	if (!list || !weight || times->count == UINT32_MAX ||
	    !array_reserve(times->occurrences, times->capacity, times->count + 1))
		return false;
	times->occurrences[times->count++] = (struct occurrence){ time_ms, 0, weight, span };
	*(list->last ? &times->occurrences[list->last - 1].next : &list->first) =
		(uint32_t)times->count;
	list->last = (uint32_t)times->count;
	return true;
}

static bool share_step(int64_t time_ms, int64_t other_ms, uint32_t resolution_ms)
{
	return time_ms / resolution_ms == other_ms / resolution_ms;
}

static void add_values(int64_t *sums, const int64_t *values, size_t width)
{
	for (size_t type = 0; type < width; type++)
		sums[type] += values[type];
}

static bool join_last(struct times *times, uint32_t sample, int64_t time_ms, uint32_t span,
		      const int64_t *values, size_t width)
{
	uint32_t id = sample <= times->list_count ? times->lists[sample - 1].last : 0;
	struct occurrence *last = id ? &times->occurrences[id - 1] : NULL;
	int64_t sums[PROFILE_MAX_TYPES];

	if (!last || last->span != span ||
	    !share_step(last->time_ms, time_ms, times->resolution_ms))
		return false;
	memcpy(sums, times_weight(times, last), width * sizeof(*sums));
	add_values(sums, values, width);
	last->weight = intern_add(&times->weights, sums, width * sizeof(*sums)) ?: last->weight;
	return true;
}

/* Sums, by span, a run of one sample's occurrences that share a step. */
struct joiner {
	size_t width, count;
	uint32_t *places; /* by span: its place in `sums`, counting from 1 */
	struct joined {
		int64_t time_ms;
		uint32_t span;
	} * joined;
	int64_t *sums;
};

/* Returns the occurrence after the run. */
static const struct occurrence *join_run(struct joiner *joiner, const struct times *times,
					 const struct occurrence *at, uint32_t resolution_ms)
{
	size_t width = joiner->width;

	while (joiner->count)
		joiner->places[joiner->joined[--joiner->count].span] = 0;
	for (int64_t time_ms = at->time_ms; at && share_step(at->time_ms, time_ms, resolution_ms);
	     at = times_at(times, at->next)) {
		if (!joiner->places[at->span]) {
			memset(&joiner->sums[joiner->count * width], 0, width * sizeof(int64_t));
			joiner->joined[joiner->count++] = (struct joined){ at->time_ms, at->span };
			joiner->places[at->span] = (uint32_t)joiner->count;
		}
		add_values(&joiner->sums[(joiner->places[at->span] - 1) * width],
			   times_weight(times, at), width);
	}
	return at;
}

/* How many occurrences a resolution would leave. */
static size_t count_at(struct joiner *joiner, const struct times *times, uint32_t resolution_ms)
{
	size_t count = 0;

	for (uint32_t sample = 1; sample <= times->list_count; sample++)
		for (const struct occurrence *at = times_first(times, sample); at;
		     count += joiner->count)
			at = join_run(joiner, times, at, resolution_ms);
	return count;
}

static bool copy_coarsely(struct joiner *joiner, const struct times *from, uint32_t sample,
			  struct times *into)
{
	for (const struct occurrence *at = times_first(from, sample); at;) {
		at = join_run(joiner, from, at, into->resolution_ms);
		for (size_t i = 0; i < joiner->count; i++)
			if (!append(into, sample, joiner->joined[i].time_ms, joiner->joined[i].span,
				    &joiner->sums[i * joiner->width], joiner->width))
				return false;
	}
	return true;
}

/* Halves the occurrences, or gets as near to that as one for each sample and span allows. */
static bool halve(struct joiner *joiner, const struct times *times, struct times *coarse)
{
	size_t fewest = count_at(joiner, times, COARSEST_MS),
	       wanted = MAX(times->count / 2, fewest);
	bool copied = true;

	while (coarse->resolution_ms < COARSEST_MS &&
	       count_at(joiner, times, coarse->resolution_ms) > wanted)
		coarse->resolution_ms = MIN(2 * (uint64_t)coarse->resolution_ms, COARSEST_MS);
	for (uint32_t sample = 1; copied && sample <= times->list_count; sample++)
		copied = copy_coarsely(joiner, times, sample, coarse);
	return copied;
}

/* To this resolution or a coarser one. False when out of memory. */
static bool coarsen(struct profile *profile, uint32_t resolution_ms)
{
	struct times *times = &profile->times, coarse = { .resolution_ms = resolution_ms };
	size_t spans = (size_t)profile->spans.ids.count + 1;
	struct joiner joiner = { .width = profile->type_count,
				 .places = calloc(spans, sizeof(*joiner.places)),
				 .joined = calloc(spans, sizeof(*joiner.joined)),
				 .sums = calloc(spans * profile->type_count,
						sizeof(*joiner.sums)) };
	bool done = joiner.places && joiner.joined && joiner.sums && halve(&joiner, times, &coarse);

	if (done) {
		times_set_resolution(profile, coarse.resolution_ms);
		times_clear(times);
		*times = coarse;
	} else {
		times_clear(&coarse);
	}
	times->coarsened_to = times_memory(times);
	free(joiner.places);
	free(joiner.joined);
	free(joiner.sums);
	return done;
}

bool times_join_by_span(struct profile *profile)
{
	/* Set here, so that no comment tells of a coarsening which the user will not see. */
	profile->times.resolution_ms = COARSEST_MS;
	return coarsen(profile, COARSEST_MS);
}

struct moments times_moments(const struct profile *profile, size_t type)
{
	const struct times *times = &profile->times;
	struct moments moments = { 0 };

	for (size_t i = 0; times->resolution_ms == 1 && i < times->count; i++) {
		double weight = fabs((double)times_weight(times, &times->occurrences[i])[type]);

		moments.sum += weight;
		moments.squares += weight * weight;
	}
	return moments;
}

void times_note_moments(struct profile *profile)
{
	for (size_t type = 0; type < profile->type_count; type++)
		profile->moments[type] = times_moments(profile, type);
}

/* Times take the room that the stacks leave, and give it back as those grow. Waiting for them to
 * grow by half keeps the work of coarsening in proportion. */
static bool is_crowded(const struct profile *profile)
{
	size_t used = times_memory(&profile->times), limit = profile->limit;

	return limit && used > limit / 16 && used > profile->times.coarsened_to / 2 * 3 &&
	       (used > limit / 2 || profile_memory(profile) > limit);
}

void times_add_in_span(struct profile *profile, uint32_t sample, int64_t time_ms, uint32_t span,
		       const int64_t *values)
{
	struct times *times = &profile->times;

	if (!times->resolution_ms)
		return;
	if (!join_last(times, sample, time_ms, span, values, profile->type_count))
		append(times, sample, time_ms, span, values, profile->type_count);
	if (is_crowded(profile))
		coarsen(profile, times->resolution_ms);
}

void times_add_run(struct profile *profile, uint32_t sample, int64_t time_ms, uint32_t span,
		   const int64_t *values)
{
	profile->out_of_memory |=
		!append(&profile->times, sample, time_ms, span, values, profile->type_count);
	if (is_crowded(profile))
		coarsen(profile, profile->times.resolution_ms);
}
