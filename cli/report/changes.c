#include "cli/report/changes.h"

#include "formats/describe.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Zero if it is only the rounding of the scale. */
double change_of(const struct changes *changes, const int64_t values[DIFF_SIDES])
{
	double change = (double)values[DIFF_NEW] - (double)values[DIFF_OLD] * changes->scale;

	return fabs(change) > 1e-12 * fabs((double)values[DIFF_NEW]) ? change : 0;
}

/* Sample counts are near enough Poisson. Were nothing changed, both sides would have the value
 * that their samples give when pooled. */
bool change_is_beyond_noise(const struct changes *changes, const int64_t values[DIFF_SIDES])
{
	double variance = fabs((double)values[DIFF_OLD]) * changes->scale *
				  changes->sample_weights[DIFF_NEW] +
			  fabs((double)values[DIFF_NEW]) * changes->sample_weights[DIFF_OLD];

	return fabs(change_of(changes, values)) > DIFF_SIGMAS * sqrt(variance);
}

static int larger_first(double a, double b)
{
	return (fabs(a) < fabs(b)) - (fabs(a) > fabs(b));
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct ranking_row *a = left, *b = right;
	const struct changes *changes = context;
	const struct frames *frames = &changes->ranking.frames;
	int by_self = larger_first(change_of(changes, a->self), change_of(changes, b->self));
	int by_total = larger_first(change_of(changes, a->total), change_of(changes, b->total));
	int order = changes->style->by_total ? by_total ?: by_self : by_self ?: by_total;

	return order ?: strcmp(frames_text(frames, a->name), frames_text(frames, b->name));
}

double diff_stack_weight(const struct diff *diff, enum diff_side side,
			 const struct profile *profile)
{
	return fmax(describe_sample_weight(profile, profile->main_type),
		    diff->stack_weights[side][profile->main_type]);
}

bool changes_find(struct changes *changes, const struct diff *diff,
		  const struct ranking_style *style)
{
	const struct profile *old = diff->profiles[DIFF_OLD], *new = diff->profiles[DIFF_NEW];
	size_t type = new->main_type;
	double scale = diff->scales[type];

	*changes = (struct changes){
		.diff = diff,
		.style = style,
		.ranking.frames.stable_names = true,
		.scale = scale,
		.whole = fmax((double)old->magnitudes[type] * scale, (double)new->magnitudes[type]),
		.sample_weights = { diff_stack_weight(diff, DIFF_OLD, old) * scale,
				    diff_stack_weight(diff, DIFF_NEW, new) },
	};
	if (!ranking_add(&changes->ranking, old, DIFF_OLD) ||
	    !ranking_add(&changes->ranking, new, DIFF_NEW))
		return false;
	if (changes->ranking.count)
		qsort_r(changes->ranking.rows, changes->ranking.count,
			sizeof(*changes->ranking.rows), compare_rows, changes);
	return true;
}

bool changes_blame(const struct changes *changes, const struct ranking_row *row)
{
	const struct gate *gate = changes->diff->gate;
	const struct profile *new = changes->diff->profiles[DIFF_NEW];
	const char *name = changes_name(changes, row);
	double before = fabs((double)row->self[DIFF_OLD]) * changes->scale;
	double whole = (double)new->magnitudes[new->main_type];

	/* The margins keep rounding from deciding a figure that is right on the line. */
	return gate && change_of(changes, row->self) > gate->growth * before * (1 + 1e-9) &&
	       (double)row->self[DIFF_NEW] >= gate->least_share * whole * (1 - 1e-9) &&
	       change_is_beyond_noise(changes, row->self) && !ranking_is_missed_time(name);
}

double changes_of_whole(const struct changes *changes)
{
	const struct profile *old = changes->diff->profiles[DIFF_OLD],
			     *new = changes->diff->profiles[DIFF_NEW];

	return (double)new->magnitudes[new->main_type] /
		       fmax((double)old->magnitudes[new->main_type], 1) -
	       1;
}
