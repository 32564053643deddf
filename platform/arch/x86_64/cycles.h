/* cycles.h - the processor's counter of time. Context: any. */
#pragma once

#include <stdint.h>

static inline uint64_t arch_cycles(void)
{
	return __builtin_ia32_rdtsc();
}
