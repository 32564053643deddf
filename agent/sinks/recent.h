/* recent.h - the recent past of a continuous recording, which its windows sink keeps.
 * Context: any thread of ours. */
#pragma once

#include "agent/sinks/sink.h"
#include "agent/store/history.h"

/* The state of that sink. */
struct windows {
	struct history history[EVENT_COUNT]; /* under the sink's lock */
	struct store *store;		     /* its thread's; NULL without `dir` */
};

/* The last `span_ns` of an event, or as much as is kept; the caller frees it. */
int recent_profile(struct recording *recording, enum event event, uint64_t span_ns,
		   struct profile **profile, struct error *error);
