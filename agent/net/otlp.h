/* otlp.h - profiles as requests to an OpenTelemetry Collector. Context: thread. */
#pragma once

#include "agent/net/chunk.h"
#include "platform/base/writer.h"

#define OTLP_PATH "/v1development/profiles"

enum {
	OTLP_MAX_BYTES = 2 << 20, /* uncompressed; a Collector takes 20 MiB, and gRPC beyond it 4 */
	OTLP_MAX_SAMPLES = 16000, /* in a profile, as Pyroscope allows by default */
};

struct otlp_style {
	bool gzip, has_threads;
};

/* Adds as many request bodies as the limit calls for: none for an empty profile. `resource` is an
 * encoded Resource. False when out of memory. */
bool otlp_encode(const struct profile *profile, enum event event, const struct writer *resource,
		 struct otlp_style style, struct chunk_queue *requests);

/* Whether the answer to an accepted request says that some of it was rejected, and why. */
bool otlp_is_rejection(const void *answer, size_t size, struct error *why);
/* Sets the error if the answer to a request that failed gives a cause. */
void otlp_explain_failure(long status, const void *answer, size_t size, struct error *why);
