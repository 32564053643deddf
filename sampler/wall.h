/* wall.h - samples every thread as time passes, whether it runs or not.
 *
 * A thread of ours visits the threads in turn, a bounded number in each interval, and a visit
 * stands for all the intervals since the previous one. It signals a thread only if that may have
 * left the stack last taken from it. */
#pragma once

#include "sampler/shared.h"

/* Context: the consumer, not holding the table's lock. The thread rests while sampler_shared has no
 * wall interval. wall_start returns 0 or -errno. */
int wall_start(struct sampler *sampler);
void wall_stop(struct sampler *sampler);

/* Context: as above. Every thread then gives a fresh stack. */
void wall_set_interval(struct sampler *sampler, uint64_t interval_ns);

/* Context: signal. Takes a stack if one is owed. Any of our ticks calls it, because the wall
 * thread's signal merges with one that is pending. */
void wall_on_signal(struct thread *thread, const ucontext_t *context);
