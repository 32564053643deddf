/* diff.h - compares two profiles of the same types. Context: thread. */
#pragma once

#include "cli/report/ranking.h"

#include <stdio.h>

/* Prints the largest changes. Returns how many culprits there are, or -ENOMEM. */
int diff_print(const struct diff *diff, const struct ranking_style *style, FILE *out);
