/* diff.h - compares two profiles of the same types. Context: thread. */
#pragma once

#include "report/ranking.h"

#include <stdio.h>

enum diff_side {
	DIFF_OLD,
	DIFF_NEW,
};

/* A change of fewer standard deviations could be chance, among thousands of functions. */
#define DIFF_SIGMAS 4

/* A culprit's own cost grew by more than `growth` of what it was, beyond sampling noise, and is
 * now at least `least_share` of the whole. */
struct gate {
	double growth, least_share;
};

struct diff {
	const struct profile *profiles[RANKING_SIDES];
	const char *titles[RANKING_SIDES];
	/* For each sample type, what the old values are multiplied by to compare with the new. */
	double scales[PROFILE_MAX_TYPES];
	const char *scaled_to;				/* what a scale other than 1 makes equal */
	const struct profile *unfocused[RANKING_SIDES]; /* what they come from, if not `profiles` */
	double stack_weights[RANKING_SIDES][PROFILE_MAX_TYPES]; /* from before any filter */
	const struct gate *gate;				/* may be NULL */
};

/* A page of one profile has it as the old side, alone. */
static inline size_t diff_side_count(const struct diff *diff)
{
	return diff->profiles[DIFF_NEW] ? RANKING_SIDES : 1;
}

/* Prints the largest changes. Returns how many culprits there are, or -ENOMEM. */
int diff_print(const struct diff *diff, const struct ranking_style *style, FILE *out);
