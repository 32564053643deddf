/* quick_clock.h - CLOCK_MONOTONIC to within microseconds, for under half the cost. Context: any.
 *
 * The kernel's clock waits for all earlier instructions. This one counts on from a reading of that,
 * for a millisecond at most, which also bounds the error where the processors' counters disagree.
 */
#pragma once

#include <stdint.h>

uint64_t quick_clock_ns(void);
