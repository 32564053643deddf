/* run_queue.h - tells how much of a thread's wall time was a wait for a CPU. Context: any.
 *
 * Looking will not do, since the thread that looks may have taken that very CPU. So it goes by the
 * kernel's counts, which have a wait only once it is over. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A zeroed one is of a thread that has not been looked at. */
struct run_queue {
	uint64_t visited_ns;
	uint64_t cpu_ns, queued_ns;
	uint64_t ahead_ns; /* of a wait that goes on, and has been counted */
	/* Fading sums over the looks since it last slept; the last two are in intervals. */
	struct run_queue_streak {
		float ran_ns, waited_ns, intervals, queued;
	} streak;
	float rest;	 /* intervals that were queued, and are yet to be counted so */
	uint8_t put_off; /* looks since the counts were read */
	bool was_running, was_taken_for_asleep;
};

/* What a look at the thread has found. */
struct run_queue_look {
	uint64_t time_ns, cpu_ns, queued_ns;
	bool is_running;
	/* How long a wait that goes on is taken to have lasted, at most. Zero if it has a CPU. */
	uint64_t lateness_ns;
	uint32_t intervals; /* that the visit stands for */
	uint64_t interval_ns;
};

/* In intervals. */
struct run_queue_waits {
	uint32_t woken;	 /* at the end of what earlier visits took for sleep */
	uint32_t queued; /* of those that a visit to a running thread stands for */
};

/* Whether it must be waiting still, so that there is no need to look. */
static inline bool run_queue_stands_still(const struct run_queue *queue, uint64_t cpu_ns)
{
	return queue->was_running && queue->cpu_ns == cpu_ns;
}

struct run_queue_waits run_queue_update(struct run_queue *queue, const struct run_queue_look *look);

/* For a visit that finds its clock unmoved, and does not look. No counts may have been put off. */
static inline void run_queue_take_for_asleep(struct run_queue *queue, uint64_t time_ns)
{
	queue->visited_ns = time_ns;
	queue->was_taken_for_asleep = true;
}

/* Whether a look that finds it asleep may count as `put_off`, and leave the counts unread. They
 * would tell nothing unless a wait could have been taken for sleep. */
bool run_queue_may_put_off(const struct run_queue *queue);
