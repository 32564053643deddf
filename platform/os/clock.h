/* clock.h - time in nanoseconds. */
#pragma once

#include <stdint.h>
#include <sys/time.h>
#include <sys/types.h>
#include <time.h>

#define MICROSECOND UINT64_C(1000)
#define MILLISECOND UINT64_C(1000000)
#define SECOND UINT64_C(1000000000)

/* Context: any. Zero if the clock is gone, as that of an ended thread is. */
static inline uint64_t clock_ns(clockid_t clock)
{
	struct timespec now;

	if (clock_gettime(clock, &now) != 0)
		return 0;
	return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
}

static inline uint64_t clock_timeval_ns(struct timeval time)
{
	return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_usec * MICROSECOND;
}

static inline struct timespec clock_timespec(uint64_t ns)
{
	return (struct timespec){ .tv_sec = (time_t)(ns / SECOND), .tv_nsec = (long)(ns % SECOND) };
}

/* The kernel's CPUCLOCK_ numbers. */
enum thread_clock {
	THREAD_CLOCK_PROF = 0,
	THREAD_CLOCK_SCHED = 2,
	THREAD_CLOCK_PER_THREAD = 4,
};

/* A thread's exact CPU clock, as pthread_getcpuclockid makes it, which needs a pthread_t. */
static inline clockid_t clock_of_thread(pid_t tid)
{
	return (clockid_t)(~(unsigned)tid << 3 | THREAD_CLOCK_PER_THREAD | THREAD_CLOCK_SCHED);
}

/* The thread whose clock it is. */
static inline pid_t clock_thread_of(clockid_t clock)
{
	return ~(clock >> 3);
}

/* The clock that gains a tick's length whenever a kernel tick finds the thread running. */
static inline clockid_t clock_of_ticks(pid_t tid)
{
	return (clockid_t)(~(unsigned)tid << 3 | THREAD_CLOCK_PER_THREAD | THREAD_CLOCK_PROF);
}

/* The time between the kernel's ticks. */
static inline uint64_t clock_tick_ns(void)
{
	struct timespec resolution = { 0 };

	clock_getres(CLOCK_MONOTONIC_COARSE, &resolution);
	return (uint64_t)resolution.tv_nsec;
}
