/* pyroscope.h - profiles as requests that a Pyroscope server with default limits accepts.
 * Context: thread. */
#pragma once

#include "agent/net/chunk.h"
#include "control/options/options.h"

#define PYROSCOPE_PATH "/push.v1.PusherService/Push"

enum {
	PYROSCOPE_MAX_SAMPLES = 16000,
	PYROSCOPE_MAX_DEPTH = 1000,
	/* Uncompressed. The server takes 4 MiB, but its rate limit never passes more than its burst
	 * of 2 MiB at once. */
	PYROSCOPE_MAX_BYTES = 1 << 20,
};

/* Refuses a label that would clash with those that name a series. */
int pyroscope_check_labels(const struct options *options, struct error *error);

/* Adds as many request bodies as the limits call for: none for an empty profile. Together they hold
 * every value. False when out of memory. */
bool pyroscope_encode(struct profile *whole, enum event event, const struct options *options,
		      struct chunk_queue *requests);
