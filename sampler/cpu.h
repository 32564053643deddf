/* cpu.h - ticks that follow each thread's CPU time.
 *
 * Every thread has a CPU timer, which keeps the books. The kernel looks at it only at its own
 * ticks, every few milliseconds, so a thread's last moments go unseen, and a short thread may never
 * be seen. Those ticks fall at random in its CPU time, though. So while a timer is *young* it fires
 * at every one of them, and each counts for the time between two: that is right on average for any
 * thread, however short or fitful. Later the timer counts the clock itself, which is exact.
 *
 * The perf engine adds an event that ticks exactly, and leaves to the timer only the time spent in
 * the kernel: see perf.h. */
#pragma once

#include "platform/os/clock.h"
#include "sampler/shared.h"

/* The longest time between the kernel's looks at a CPU timer, at HZ=100. */
#define JIFFY_NS (10 * MILLISECOND)
/* Shorter than any of those. */
#define YOUNG_PERIOD_NS (100 * MICROSECOND)

/* Context: thread, holding the table's lock, for these five. */

/* For the timers that are armed from now on. */
void cpu_set_interval(uint64_t interval_ns);
/* Starts the thread's timer, at a random point of the interval. Returns 0 or -errno. */
int cpu_arm(struct thread_table *table, struct thread *thread, int signal);
void cpu_disarm(struct thread_table *table, struct thread *thread);
/* For the consumer alone, as it lets go of the lock meanwhile. Returns the CPU time that a late
 * tick is yet to bring, as after a long system call. If the thread blocks its signal there is none,
 * and it is moved to one that it cannot block. */
uint64_t cpu_chase(struct thread_table *table, struct thread *thread);
/* Its late tick will bring only the CPU time that it uses from now on. */
void cpu_write_off(struct thread *thread);

/* Context: signal. */
void cpu_on_timer(struct thread *thread, const siginfo_t *info, const ucontext_t *context);
void cpu_on_perf(struct thread *thread, const ucontext_t *context);
