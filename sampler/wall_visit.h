/* wall_visit.h - one visit of the wall thread to one thread; wall.c decides whose turn it is.
 * Context: a thread of ours, holding the table's lock. */
#pragma once

#include "platform/os/clock.h"
#include "sampler/shared.h"

/* Running time that no tick has claimed for this long is counted as unsampled. */
#define WALL_TIMEOUT_NS SECOND

enum {
	/* What a look at a thread costs, in readings of its clock. */
	WALL_READINGS_PER_STACK = 10
};

static inline bool wall_is_alive(const struct thread *thread)
{
	return thread->life == THREAD_ALIVE || thread->life == THREAD_ENDING;
}

/* Returns what it cost, in readings. It may let go of the lock meanwhile. */
unsigned wall_visit(struct sampler *sampler, struct thread *thread, uint32_t intervals);
/* Counts as unsampled the time in spans that no visit has taken. */
void wall_give_up_on_spans(struct thread *thread);
