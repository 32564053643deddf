/* comparison.h - two profiles of the same types, as `diff` and its page compare them. */
#pragma once

#include "formats/frames.h"

enum diff_side {
	DIFF_OLD,
	DIFF_NEW,
	DIFF_SIDES,
};

/* A change of fewer standard deviations could be chance, among thousands of functions. */
#define DIFF_SIGMAS 4

/* A culprit's own cost grew by more than `growth` of what it was, beyond sampling noise, and is
 * now at least `least_share` of the whole. */
struct gate {
	double growth, least_share;
};

struct diff {
	const struct profile *profiles[DIFF_SIDES];
	const char *titles[DIFF_SIDES];
	/* For each sample type, what the old values are multiplied by to compare with the new. */
	double scales[PROFILE_MAX_TYPES];
	const char *scaled_to;			     /* what a scale other than 1 makes equal */
	const struct profile *unfocused[DIFF_SIDES]; /* what they come from, if not `profiles` */
	double stack_weights[DIFF_SIDES][PROFILE_MAX_TYPES]; /* from before any filter */
	const struct gate *gate;			     /* may be NULL */
};

/* A page of one profile has it as the old side, alone. */
static inline size_t diff_side_count(const struct diff *diff)
{
	return diff->profiles[DIFF_NEW] ? DIFF_SIDES : 1;
}
