/* pause_rows.h - puts a JVM's safepoints, and any other pause, into the log for each event.
 * Context: the consumer. */
#pragma once

#include "pprof/pauses.h"
#include "sampler/safepoints.h"

struct consumer;

/* A zeroed one has seen none. */
struct pause_rows {
	struct safepoint_counts logged; /* up to these; its time is zero until there are any */
	uint64_t origin_ns;		/* from which the VM's times count; zero if unknown */
};

/* Logs the safepoints since the last call. With no event on, that skips them. */
void pause_rows_add_safepoints(struct consumer *consumer);

/* Its start is on CLOCK_MONOTONIC, and it needs no pid. */
void pause_rows_add(struct consumer *consumer, struct pause pause, const char *operation,
		    const char *cause);
