#include "platform/os/quick_clock.h"

#include "platform/arch/arch.h"
#include "platform/os/clock.h"

#include <stdalign.h>
#include <stdatomic.h>

#define REACH_NS MILLISECOND
/* The same bound, in case a suspension has spoilt the rate. */
#define REACH_CYCLES (UINT64_C(1) << 23)
#define LONGEST_READING MICROSECOND
#define BUSY 1

/* The last reading. `cycles` is BUSY while the others change. */
static struct {
	alignas(ARCH_CACHE_LINE) _Atomic uint64_t cycles;
	_Atomic uint64_t ns;
	_Atomic uint64_t rate; /* ns in REACH_CYCLES, since the reading before */
} base;

__attribute__((noinline)) static uint64_t read_and_rebase(void)
{
	uint64_t before_ns = clock_ns(CLOCK_MONOTONIC), cycles = arch_cycles();
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC), old_cycles = base.cycles, old_ns = base.ns;

	if (now_ns - before_ns > LONGEST_READING || now_ns < old_ns + REACH_NS / 2 ||
	    old_cycles == BUSY || !atomic_compare_exchange_strong(&base.cycles, &old_cycles, BUSY))
		return now_ns;

	double rate = (double)(now_ns - old_ns) / (double)(cycles - old_cycles) * REACH_CYCLES;

	base.rate = old_ns && rate < SECOND ? (uint64_t)rate : 0;
	base.ns = now_ns;
	base.cycles = cycles;
	return now_ns;
}

uint64_t quick_clock_ns(void)
{
	uint64_t from = base.cycles, ns = base.ns, since = arch_cycles() - from;
	uint64_t ahead_ns = since * base.rate / REACH_CYCLES;

	if (since < REACH_CYCLES && base.rate && ahead_ns < REACH_NS && base.cycles == from)
		return ns + ahead_ns;
	return read_and_rebase();
}
