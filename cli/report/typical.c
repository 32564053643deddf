#include "cli/report/typical.h"

#include "cli/report/ranking.h"

#include <math.h>
#include <stdlib.h>

enum {
	/* Stacks, on both sides together. Functions with fewer share one vote. */
	LEAST_STACKS = 40,
	AGREEING_SIGMAS = 3,
};

/* Functions of one program slow down a little differently on another machine. */
#define AGREEING_SHARE 0.05

/* In stacks. */
struct vote {
	double old, new;
};

static double ratio_of(const struct vote *vote)
{
	return vote->new / vote->old;
}

static int by_ratio(const void *left, const void *right)
{
	return (ratio_of(left) > ratio_of(right)) - (ratio_of(left) < ratio_of(right));
}

static void pool(struct vote *into, struct vote vote)
{
	into->old += vote.old;
	into->new += vote.new;
}

/* A function that came or went says nothing of the machine. */
static size_t collect(const struct ranking *ranking, const double weights[DIFF_SIDES],
		      struct vote *votes)
{
	struct vote small = { 0 };
	size_t count = 0;

	for (const struct ranking_row *row = ranking->rows; row < ranking->rows + ranking->count;
	     row++) {
		struct vote vote = { fabs((double)row->self[DIFF_OLD]) / weights[DIFF_OLD],
				     fabs((double)row->self[DIFF_NEW]) / weights[DIFF_NEW] };

		if (ranking_is_missed_time(frames_text(&ranking->frames, row->name)))
			continue;
		if (vote.old + vote.new < LEAST_STACKS)
			pool(&small, vote);
		else if (vote.old > 0 && vote.new > 0)
			votes[count++] = vote;
	}
	if (small.old > 0 && small.new > 0 && (!count || small.old + small.new >= LEAST_STACKS))
		votes[count++] = small;
	return count;
}

/* Of two in the middle, it is the one that changed less. */
static double median_of(struct vote *votes, size_t count, double unchanged)
{
	qsort(votes, count, sizeof(*votes), by_ratio);

	double low = ratio_of(&votes[(count - 1) / 2]), high = ratio_of(&votes[count / 2]);

	return low * high > unchanged * unchanged ? low : high;
}

/* One function's ratio is noisy, so all that agree with the median are added up. */
static double refine(const struct vote *votes, size_t count, double median)
{
	struct vote agreeing = { 0 };

	for (const struct vote *vote = votes; vote < votes + count; vote++) {
		double expected = vote->old * median;

		if (fabs(vote->new - expected) <=
		    AGREEING_SIGMAS * sqrt((vote->old + vote->new) * median) +
			    AGREEING_SHARE * expected)
			pool(&agreeing, *vote);
	}
	return ratio_of(&agreeing);
}

double typical_change(const struct profile *const profiles[DIFF_SIDES],
		      const double weights[DIFF_SIDES])
{
	struct ranking ranking = { .frames.stable_names = true };
	struct vote *votes = ranking_add(&ranking, profiles[DIFF_OLD], DIFF_OLD) &&
					     ranking_add(&ranking, profiles[DIFF_NEW], DIFF_NEW)
				     ? calloc(ranking.count + 1, sizeof(*votes))
				     : NULL;
	size_t count = votes ? collect(&ranking, weights, votes) : 0;
	double unchanged = weights[DIFF_OLD] / weights[DIFF_NEW], change = votes ? 1 : 0;

	if (count)
		change = refine(votes, count, median_of(votes, count, unchanged)) / unchanged;
	free(votes);
	ranking_clear(&ranking);
	return change;
}
