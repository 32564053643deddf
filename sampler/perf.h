/* perf.h - the perf events of the perf engine.
 *
 * An event that signals ticks only in user mode. A signal raised inside a system call would cut
 * a sleep short, and would outlive execve and kill the new program; a CPU timer's does neither.
 * So kernel time is the timer's, and kernel stacks come from a second event that only records. */
#pragma once

#include "sampler/shared.h"

enum {
	KERNEL_RING_BYTES = 4 * ARCH_PAGE,
};

/* Context: thread. The engine that `wanted` comes to in this process, or -errno. */
int perf_choose_engine(enum engine_kind wanted, struct error *error);

/* Context: thread, holding threads_lock, down to perf_forked. */

/* The first event on a quiet system can take tens of milliseconds to open, so a thread of its own
 * does that. Until it has, and after perf_stop, nothing opens and the timers do all the work. */
void perf_start(void);
void perf_stop(void);

/* These do nothing when events are spent or refused. */
void perf_open(struct thread *thread, uint64_t first_ns);
void perf_open_kernel_ring(struct thread *thread);

void perf_close(struct thread *thread);
void perf_close_kernel_ring(struct thread *thread);
void perf_give_up_if_scarce(struct thread *thread);
/* Hands the thread back to its timer if the host has closed its event. */
void perf_check(struct thread *thread);

/* Closes the child's copies of the descriptors, leaving the parent's events running. */
void perf_forked(void);

/* Context: signal. Makes system calls once in an event's life. */
void perf_end_first_period(struct thread *thread, uint64_t interval_ns);

/* Context: signal, holding a ring claim. Adds the latest kernel stack that was recorded in the
 * same call or fault: at the same instruction and stack pointer, with the same first argument. */
void perf_put_kernel_frames(const struct thread *thread, const ucontext_t *context,
			    struct trace *trace);
