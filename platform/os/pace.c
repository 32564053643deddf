#include "platform/os/pace.h"

#include "platform/os/clock.h"
#include "platform/os/random.h"

#include <sys/param.h>

uint64_t pace_begin(struct pace *pace)
{
	uint64_t since_ns = pace->polled_at_ns;

	pace->polled_at_ns = clock_ns(CLOCK_MONOTONIC);
	pace->cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	return since_ns ? pace->polled_at_ns - since_ns : 0;
}

uint64_t pace_end(struct pace *pace, uint64_t interval_ns, unsigned share)
{
	uint64_t cost_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - pace->cpu_ns;
	/* The lower of two costs, as a poll that had to load classes says nothing of the next. */
	uint64_t rest_ns = MAX(interval_ns, share * MIN(cost_ns, pace->last_cost_ns));

	pace->last_cost_ns = cost_ns;
	/* The rest is varied, so as not to fall into step with the program. */
	return random_round((double)rest_ns * (0.5 + random_fraction()));
}
