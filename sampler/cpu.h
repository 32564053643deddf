/* cpu.h - ticks that follow each thread's CPU time.
 *
 * Every thread has a CPU timer, which keeps the books. The kernel looks at it only every few
 * milliseconds, so the perf engine adds an event that ticks exactly, and leaves to the timer only
 * the time spent in the kernel: see perf.h. */
#pragma once

#include "os/clock.h"
#include "sampler/shared.h"

/* The longest time between the kernel's looks at a CPU timer, at HZ=100. */
#define JIFFY_NS (10 * MILLISECOND)

/* Context: thread, holding threads_lock, for these five. */

/* Starts the thread's timer, at a random point of the interval. Returns 0 or -errno. */
int cpu_arm(struct thread *thread);
/* As cpu_arm, for a calling thread that may be about to end: perf need not wait for a tick. */
void cpu_arm_self(void);
void cpu_disarm(struct thread *thread);
/* Gives perf events to threads that run, and takes them from those that do not. */
void cpu_tend(struct thread *thread, uint64_t now_ns);
/* Returns the CPU time that a late tick is yet to bring, as after a long system call. If the thread
 * blocks its signal there is none, and it is moved to one that it cannot block. */
uint64_t cpu_chase(struct thread *thread);

/* Context: the child of a fork, which has no timers. */
void cpu_forked(void);

/* Context: signal. */
void cpu_on_timer(struct thread *thread, uint64_t intervals, const ucontext_t *context);
void cpu_on_perf(struct thread *thread, const ucontext_t *context);
