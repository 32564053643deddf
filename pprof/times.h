/* times.h - when each part of a sample's values was taken. Context: as for the profile.
 *
 * A profile stays aggregated: each sample has a list of occurrences, with a time and a weight.
 * What the weights leave of its values has no time, as levels and older files have none. */
#pragma once

#include "platform/base/intern.h"

#include <stdbool.h>

struct profile;

struct occurrence {
	int64_t time_ms __attribute__((packed, aligned(4))); /* since the epoch */
	uint32_t next;	 /* of the same sample; these ids count from 1 */
	uint32_t weight; /* in `weights`: a value for each sample type */
	uint32_t span;	 /* the innermost that it was in, or 0 */
};

struct times {
	/* Occurrences within one such step and one span are joined, under the time of the first.
	 * Zero while the profile has no times. */
	uint32_t resolution_ms;
	struct occurrence *occurrences;
	struct occurrence_list {
		uint32_t first, last;
	} * lists; /* by sample - 1 */
	size_t count, capacity, list_count, list_capacity;
	struct intern weights;
	size_t coarsened_to; /* the bytes that the last coarsening left */
};

/* Says that `values`, which are in the sample's already, belong to this time. Near the profile's
 * limit it coarsens the times. Out of memory, the values stay without one. */
void times_add_in_span(struct profile *profile, uint32_t sample, int64_t time_ms, uint32_t span,
		       const int64_t *values);

static inline void times_add(struct profile *profile, uint32_t sample, int64_t time_ms,
			     const int64_t *values)
{
	times_add_in_span(profile, sample, time_ms, 0, values);
}

/* The same for values of many times, from `time_ms` on. They are not joined to an earlier time. */
void times_add_run(struct profile *profile, uint32_t sample, int64_t time_ms, uint32_t span,
		   const int64_t *values);

/* Keeps of the times only which span each value was in. False when out of memory. */
bool times_join_by_span(struct profile *profile);

/* Of the weights of one sample type. They are zero if times were coarsened. */
struct moments {
	double sum, squares;
};

struct moments times_moments(const struct profile *profile, size_t type);
/* Sets the profile's `moments`, which outlast its times and add up in a merge. */
void times_note_moments(struct profile *profile);

/* Has the profile keep times, and no finer than this. */
void times_set_resolution(struct profile *profile, uint32_t resolution_ms);

/* Leaves the profile without times, and so without spans and pauses. */
void times_forget(struct profile *profile);

size_t times_memory(const struct times *times);
void times_clear(struct times *times);

static inline const struct occurrence *times_at(const struct times *times, uint32_t id)
{
	return id ? &times->occurrences[id - 1] : NULL;
}

static inline const struct occurrence *times_first(const struct times *times, uint32_t sample)
{
	return times_at(times, sample <= times->list_count ? times->lists[sample - 1].first : 0);
}

static inline const int64_t *times_weight(const struct times *times,
					  const struct occurrence *occurrence)
{
	return intern_key(&times->weights, occurrence->weight);
}

#define times_for_each(each, times, sample)                                                        \
	for (const struct occurrence *(each) = times_first(times, sample); (each);                 \
	     (each) = times_at(times, (each)->next))
