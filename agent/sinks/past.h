/* past.h - the recent past of a continuous recording, which is the log's tail.
 * Context: any thread of ours. */
#pragma once

#include "agent/sinks/sink.h"

/* The last `last_ns` of some of its events, or as much as is kept. The caller clears the bundle. */
int past_read(struct recording *recording, unsigned events, uint64_t last_ns, struct bundle *bundle,
	      struct error *error);
