/* counter_kind.h - what perf calls each of our events, and why it may refuse one.
 * Context: our own table. */
#pragma once

#include "platform/base/error.h"
#include "platform/base/sampling.h"
#include "platform/os/perf_event.h"

/* Fills in the event's type, and leaves out what this process may not see or this kernel lacks. */
int counter_kind_find(enum event event, const struct sampling *config,
		      struct perf_event_attr *attributes, struct error *error);
