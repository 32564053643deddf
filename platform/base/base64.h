/* base64.h - a writer that writes base64, and the way back. Context: thread. */
#pragma once

#include "platform/base/writer.h"

#include <stdint.h>

struct base64 {
	struct writer in; /* closing it pads the text, and leaves `out` open */
	struct writer *out;
	uint32_t group;
	unsigned held; /* bytes in the group */
};

/* Returns &encoder->in. */
struct writer *base64_open(struct base64 *encoder, struct writer *out);

/* Into a string. False if it is not base64, or does not fit. */
bool base64_decode(const char *text, char *out, size_t size);
