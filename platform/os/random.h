/* random.h - chance, for sampling and for secrets. Context: thread. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* For at most 256 bytes that nobody may guess. False with errno. */
bool random_secret(void *bytes, size_t size);

/* Uniform in [0, 1). */
double random_fraction(void);

/* Rounds up or down so that sums stay unbiased. */
static inline uint64_t random_round(double value)
{
	return (uint64_t)(value + random_fraction());
}
