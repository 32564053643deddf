/* otlp.h - profiles as requests to an OpenTelemetry Collector. Context: thread. */
#pragma once

#include "agent/net/chunk.h"
#include "platform/base/writer.h"

#define OTLP_PATH "/v1development/profiles"

enum {
	OTLP_MAX_BYTES = 2 << 20 /* uncompressed; a Collector takes 20 MiB, and gRPC beyond it 4 */
};

/* Adds as many request bodies as the limit calls for: none for an empty profile. `resource` is an
 * encoded Resource. False when out of memory. */
bool otlp_encode(const struct profile *profile, enum event event, const struct writer *resource,
		 bool gzip, struct chunk_queue *requests);

/* Whether the answer to an accepted request says that some of it was rejected, and why. */
bool otlp_is_rejection(const void *answer, size_t size, struct error *why);
