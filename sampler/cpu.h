/* cpu.h - ticks that follow each thread's CPU time.
 *
 * The kernel looks at a CPU timer only at its own ticks, every few milliseconds. On a thread's
 * exact clock, a timer that ran out between two ticks would wait for the next that finds the thread
 * running, which favours the end of a burst. So the timer is on the clock that counts those very
 * ticks, and each weighs the same: that is right on average for any thread, however short or
 * fitful.
 *
 * The handler holds a thread's total to its exact clock. It makes up for a small difference slowly,
 * so that a sample's weight has nothing to do with its place in a burst. A large difference means
 * that the thread runs in step with the ticks: it is made up at once, and the stack says so unless
 * the thread seldom sleeps.
 *
 * A timer whose period is a round number would keep hitting the same step of requests that take a
 * round time. So it is a little shorter than the interval, and the ticks in excess, chosen at
 * random, give no sample.
 *
 * The perf engine adds an event that ticks exactly, and leaves to the timer only the time spent in
 * the kernel: see perf.h. */
#pragma once

#include "platform/os/clock.h"
#include "sampler/shared.h"

#include <sys/param.h>

/* The longest time between the kernel's looks at a CPU timer, at HZ=100. */
#define JIFFY_NS (10 * MILLISECOND)

enum {
	/* A new thread's clocks are compared at this many ticks in a row, as are any that have
	 * differed. */
	WATCHFUL_TICKS = 16,
	/* This many of the timer's periods make one interval fewer. */
	PERIODS_IN_CYCLE = 61,
};

static inline uint64_t cpu_period_ns(uint64_t interval_ns)
{
	return interval_ns - interval_ns / PERIODS_IN_CYCLE;
}

static inline int64_t cpu_within(int64_t value, uint64_t bound)
{
	return MAX(MIN(value, (int64_t)bound), -(int64_t)bound);
}

/* Context: thread, holding the table's lock, for these six. */

/* For the timers that are armed from now on. */
void cpu_set_interval(uint64_t interval_ns);
/* Starts the thread's timer, at a random point of the interval. Returns 0 or -errno. */
int cpu_arm(struct thread_table *table, struct thread *thread, int signal);
void cpu_disarm(struct thread_table *table, struct thread *thread);
/* Moves a thread that has blocked its signal for a moment to one that it cannot block. */
void cpu_avoid_blocking(struct thread_table *table, struct thread *thread);
/* For the consumer alone, as it lets go of the lock meanwhile. Returns the CPU time that a late
 * tick is yet to bring, as after a long system call. If the thread blocks its signal there is none,
 * and it is moved to one that it cannot block. */
uint64_t cpu_chase(struct thread_table *table, struct thread *thread);
/* Its late tick will bring only the CPU time that it uses from now on. */
void cpu_write_off(struct thread *thread);

/* Context: signal. */
void cpu_on_timer(struct thread *thread, const siginfo_t *info, const struct tick *tick);
void cpu_on_perf(struct thread *thread, const struct tick *tick);
