/* gzip.h - compression as a stream, and expansion within limits. Context: thread. */
#pragma once

#include "platform/base/error.h"
#include "platform/base/writer.h"

#include <stdbool.h>

/* The most that a profile may hold, once expanded. */
#define GZIP_MAX_BYTES ((size_t)1 << 30)

/* A writer that compresses into `out`. gzip_close ends the data, and leaves `out` open. */
struct writer gzip_open(struct writer *out);
int gzip_close(struct writer *writer);

bool gzip_detect(const void *bytes, size_t size);
/* The caller frees the result. Refuses what expands past `most` bytes, or beyond any real profile.
 */
int gzip_expand(const void *bytes, size_t size, size_t most, char **expanded, size_t *expanded_size,
		struct error *error);
