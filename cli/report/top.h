/* top.h - the table of the functions that cost most. Context: thread. */
#pragma once

#include "cli/report/ranking.h"

#include <stdio.h>

/* Shares are of `whole`: the main type's magnitude before any filter. Returns 0 or -ENOMEM. */
int top_print(const struct profile *profile, int64_t whole, const struct ranking_style *style,
	      FILE *out);
