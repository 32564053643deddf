/* wall_causes.h - works out what held a thread up, and says so in its labels.
 * Context: the consumer. */
#pragma once

#include "consumer/events/holders.h"
#include "pprof/causes.h"

enum {
	THROTTLES_KEPT = 64
};

/* The latest times for which the cgroup stood still. A zeroed one has none. */
struct throttles {
	struct throttle {
		int64_t from_ms, to_ms;
	} all[THROTTLES_KEPT];
	size_t count;
};

/* Also logs it as a pause. */
void wall_causes_add_throttle(struct throttles *throttles, struct track *track,
			      const struct sample_header *header);
/* How many of the intervals that led up to a row's time were throttled. */
uint32_t wall_causes_count_throttled(const struct throttles *throttles, const struct row *row,
				     uint64_t interval_ns);

/* Whether a sleeper is held by the JVM's pauses, and would not sleep on regardless. */
bool wall_causes_yields_to_pauses(const struct track *track, const struct sample_header *header,
				  const struct stack *stack);

/* For the locks whose memory does not tell what they are, as an rwlock's. */
bool wall_causes_is_in_lock_call(const struct track *track, const struct stack *stack);

/* The labels with the cause, and with the blame, which may be NULL. Out of memory, as they were. */
uint32_t wall_causes_label(struct track *track, uint32_t labels, enum cause cause,
			   const struct blame *blame);
