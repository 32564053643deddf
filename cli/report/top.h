/* top.h - the table of the functions that cost most, and the others that `top` prints in its place.
 * Context: thread. */
#pragma once

#include "cli/report/groups.h"
#include "cli/report/ranking.h"

#include <stdio.h>

/* Zeroed, it asks for the plain table. */
struct top_question {
	struct mine mine;
	struct grouping by;
	const char *callers_of;
};

/* Shares are of `whole`: the main type's magnitude before any filter. `groups` has the profile's
 * inputs already, or is NULL. */
int top_print(const struct profile *profile, int64_t whole, const struct top_question *question,
	      struct groups *groups, const struct ranking_style *style, FILE *out,
	      struct error *error);
