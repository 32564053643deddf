/* cycles.h - the processor's counter of time. Context: any. */
#pragma once

#include <stdint.h>

static inline uint64_t arch_cycles(void)
{
	uint64_t count;

	__asm__ volatile("mrs %0, cntvct_el0" : "=r"(count));
	return count;
}
