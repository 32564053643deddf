#include "base/base64.h"

#include "base/stream.h"

#include <stdint.h>
#include <stdlib.h>

struct encoder {
	FILE *out;
	uint32_t group;
	unsigned held; /* bytes in the group */
};

static void flush_group(struct encoder *encoder)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

	for (unsigned i = 0; i < 4; i++)
		putc_unlocked(i <= encoder->held ? digits[encoder->group >> (18 - 6 * i) & 63]
						 : '=',
			      encoder->out);
	encoder->group = encoder->held = 0;
}

static ssize_t encoder_write(void *cookie, const char *bytes, size_t size)
{
	struct encoder *encoder = cookie;

	for (size_t i = 0; i < size; i++) {
		encoder->group |= (uint32_t)(uint8_t)bytes[i] << (16 - 8 * encoder->held++);
		if (encoder->held == 3)
			flush_group(encoder);
	}
	return ferror(encoder->out) ? 0 : (ssize_t)size;
}

static int encoder_close(void *cookie)
{
	struct encoder *encoder = cookie;

	if (encoder->held)
		flush_group(encoder);
	free(encoder);
	return 0;
}

FILE *base64_open(FILE *out)
{
	struct encoder *encoder = calloc(1, sizeof(*encoder));
	FILE *stream = encoder ? stream_open(encoder, encoder_write, encoder_close) : NULL;

	if (stream)
		encoder->out = out;
	else
		free(encoder);
	return stream;
}
