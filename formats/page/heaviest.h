/* heaviest.h - picks about the N heaviest of many items, in two passes and with no sorting.
 * Context: thread. */
#pragma once

#include "pprof/model.h"

#include <stdlib.h>
#include <string.h>

enum {
	HEAVIEST_BINS = 1 << 13
};

/* Starts zeroed. Weights are not negative, and within 3% they count as equal. */
struct heaviest {
	uint32_t room[HEAVIEST_BINS];
};

static inline uint32_t *heaviest_bin(struct heaviest *heaviest, float weight)
{
	uint32_t bits;

	memcpy(&bits, &weight, sizeof(bits));
	return &heaviest->room[(bits >> 18) % HEAVIEST_BINS];
}

static inline void heaviest_count(struct heaviest *heaviest, float weight)
{
	++*heaviest_bin(heaviest, weight);
}

/* Between the passes. */
static inline void heaviest_allow(struct heaviest *heaviest, size_t most)
{
	for (size_t bin = HEAVIEST_BINS; bin-- > 0; most -= heaviest->room[bin])
		if (heaviest->room[bin] > most)
			heaviest->room[bin] = (uint32_t)most;
}

/* Of equals, the first get in. */
static inline bool heaviest_takes(struct heaviest *heaviest, float weight)
{
	uint32_t *room = heaviest_bin(heaviest, weight);

	return *room && (*room)--;
}

/* A sample's weight: its shares of all sample types together, since a page can show any. */
static inline float heaviest_weigh(const struct profile *profile, uint32_t sample)
{
	float weight = 0;

	for (size_t type = 0; type < profile->type_count; type++)
		if (profile->magnitudes[type])
			weight += (float)llabs(profile_values_of(profile, sample)[type]) /
				  (float)profile->magnitudes[type];
	return weight;
}
