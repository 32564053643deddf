/* perf.h - the perf events of the perf engine.
 *
 * An event that signals ticks only in user mode. A signal raised inside a system call would cut
 * a sleep short, and would outlive execve and kill the new program; a CPU timer's does neither.
 * So kernel time is the timer's, and kernel stacks come from a ring for each thread: see kernel.h.
 */
#pragma once

#include "sampler/shared.h"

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
