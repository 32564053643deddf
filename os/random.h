/* random.h - chance, for sampling. Context: thread. */
#pragma once

#include <stdint.h>

/* Uniform in [0, 1). */
double random_fraction(void);

/* Rounds up or down so that sums stay unbiased. */
static inline uint64_t random_round(double value)
{
	return (uint64_t)(value + random_fraction());
}
