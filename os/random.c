#include "os/random.h"

#include "base/hash.h"
#include "os/clock.h"

double random_fraction(void)
{
	static _Thread_local uint64_t counter;

	if (!counter)
		counter = hash_word((uintptr_t)&counter, clock_ns(CLOCK_MONOTONIC));
	return (double)(hash_word(hash_word(0, ++counter), 0) >> 11) * 0x1p-53;
}
