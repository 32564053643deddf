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

/* Context: the consumer, not holding the table's lock, for these three. The events' descriptors are
 * in our own table, so no handler can use one. */

int perf_check_allowed(struct error *error);
/* Gives events to the threads that have ticked, and takes them from those that have ended or rest.
 * A thread without one is sampled by its timer. */
void perf_tend(struct perf *perf, uint64_t now_ns);
void perf_stop(struct perf *perf);

/* While this holds, the thread's slot must stay. */
static inline bool perf_has_events(const struct thread *thread)
{
	return thread->perf_on || thread->kernel_ring;
}

/* Context: signal, holding a ring claim. Adds the latest kernel stack that was recorded in the
 * same call or fault: at the same instruction and stack pointer, with the same first argument. */
void perf_put_kernel_frames(const struct thread *thread, const ucontext_t *context,
			    struct trace *trace);
