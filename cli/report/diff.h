/* diff.h - compares two profiles of the same types. Context: thread. */
#pragma once

#include "cli/report/ranking.h"

#include <stdio.h>

/* Prints the largest changes. Returns how many culprits there are, or -ENOMEM. */
int diff_print(const struct diff *diff, const struct ranking_style *style, FILE *out);

/* What one stack counts for, in the main sample type of that side's profile. */
double diff_stack_weight(const struct diff *diff, enum diff_side side,
			 const struct profile *profile);
