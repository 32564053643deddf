#include "sampler/run_queue.h"

#include <sys/param.h>

#define FADING 0.9F
/* More would follow a thread into its next request. */
#define MOST_REST 2.0F
/* Bounds the past that a share of waiting is taken from. */
#define MOST_PUT_OFF 7

static uint64_t less(uint64_t a, uint64_t b)
{
	return a - MIN(a, b);
}

/* The share of one look alone would be too low, since a wait is counted only at a later look. */
static uint32_t count_queued(struct run_queue *queue, uint64_t ran_ns, uint64_t waited_ns,
			     uint32_t intervals)
{
	struct run_queue_streak *streak = &queue->streak;
	float before = FADING * streak->queued;

	streak->ran_ns = FADING * streak->ran_ns + (float)ran_ns;
	streak->waited_ns = FADING * streak->waited_ns + (float)waited_ns;
	streak->intervals = FADING * streak->intervals + (float)intervals;
	streak->queued =
		streak->intervals * (1 - streak->ran_ns / (streak->ran_ns + streak->waited_ns + 1));
	queue->rest += streak->queued - before;

	uint32_t queued =
		ran_ns ? (uint32_t)MIN(MAX(queue->rest + 0.5F, 0), (float)intervals) : intervals;

	queue->rest = MIN(MAX(queue->rest - (float)queued, -MOST_REST), MOST_REST);
	return queued;
}

struct run_queue_waits run_queue_update(struct run_queue *queue, const struct run_queue_look *look)
{
	uint64_t elapsed_ns = queue->visited_ns ? look->time_ns - queue->visited_ns : 0;
	uint64_t ran_ns = less(look->cpu_ns, queue->cpu_ns), idle_ns = less(elapsed_ns, ran_ns);
	uint64_t counted_ns = less(look->queued_ns, queue->queued_ns);
	uint64_t waited_ns = less(counted_ns, queue->ahead_ns), going_on_ns = 0;
	bool stands_still = run_queue_stands_still(queue, look->cpu_ns);
	struct run_queue_waits waits = { 0 };

	/* What does not fit since the last visit came before it. */
	if (queue->visited_ns && !queue->was_running && waited_ns > idle_ns) {
		waits.woken = (uint32_t)((waited_ns - idle_ns + look->interval_ns / 2) /
					 look->interval_ns);
		waited_ns = idle_ns;
	}
	if (look->is_running) {
		going_on_ns = stands_still ? elapsed_ns
					   : MIN(less(idle_ns, waited_ns), look->lateness_ns);
		waits.queued =
			count_queued(queue, ran_ns, waited_ns + going_on_ns, look->intervals);
	} else {
		queue->streak = (struct run_queue_streak){ 0 };
	}
	queue->ahead_ns = (stands_still ? queue->ahead_ns : 0) + going_on_ns;
	queue->visited_ns = look->time_ns;
	queue->cpu_ns = look->cpu_ns;
	queue->queued_ns = look->queued_ns;
	queue->put_off = 0;
	queue->was_running = look->is_running;
	queue->was_taken_for_asleep = false;
	return waits;
}

bool run_queue_may_put_off(const struct run_queue *queue)
{
	return queue->visited_ns && !queue->was_running && !queue->was_taken_for_asleep &&
	       queue->put_off < MOST_PUT_OFF;
}
