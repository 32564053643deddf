#include "sampler/run_queue.h"

#include <sys/param.h>

static uint64_t less(uint64_t a, uint64_t b)
{
	return a - MIN(a, b);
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
		waited_ns += going_on_ns;

		double share = ran_ns ? (double)waited_ns / (double)(waited_ns + ran_ns) : 1;
		double queued = share * look->intervals + queue->rest;

		waits.queued = MIN((uint32_t)(queued + 0.5), look->intervals);
		queue->rest = (float)(queued - waits.queued);
	}
	queue->ahead_ns = (stands_still ? queue->ahead_ns : 0) + going_on_ns;
	queue->visited_ns = look->time_ns;
	queue->cpu_ns = look->cpu_ns;
	queue->queued_ns = look->queued_ns;
	queue->was_running = look->is_running;
	return waits;
}
