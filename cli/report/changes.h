/* changes.h - how each function's cost differs between two profiles. Context: thread. */
#pragma once

#include "cli/report/diff.h"

struct changes {
	const struct diff *diff;
	const struct ranking_style *style;
	struct ranking ranking; /* the largest change first */
	double scale, whole;
	double sample_weights[DIFF_SIDES]; /* the old one scaled */
};

/* False when out of memory. Clear the ranking either way. */
bool changes_find(struct changes *changes, const struct diff *diff,
		  const struct ranking_style *style);

/* These take a row's self or total values. */
double change_of(const struct changes *changes, const int64_t values[DIFF_SIDES]);
bool change_is_beyond_noise(const struct changes *changes, const int64_t values[DIFF_SIDES]);

bool changes_blame(const struct changes *changes, const struct ranking_row *row);

/* The growth of the total, as a fraction, with no scaling. */
double changes_of_whole(const struct changes *changes);

void changes_print_json(const struct changes *changes, FILE *out);

static inline const char *changes_name(const struct changes *changes, const struct ranking_row *row)
{
	return frames_text(&changes->ranking.frames, row->name);
}
