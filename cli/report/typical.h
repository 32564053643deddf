/* typical.h - how the cost of the typical function changed between two profiles. Context: thread.
 *
 * That is what a longer run or a slower machine does to every function. The total would not do: it
 * follows the one function that has most of the time. */
#pragma once

#include "formats/comparison.h"

/* New ÷ old, of the main sample type. `weights` is what one stack counts for on each side. Zero
 * when out of memory. */
double typical_change(const struct profile *const profiles[DIFF_SIDES],
		      const double weights[DIFF_SIDES]);
