#include "platform/base/base64.h"

static void flush_group(struct base64 *encoder)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

	for (unsigned i = 0; i < 4; i++)
		writer_byte(encoder->out,
			    i <= encoder->held ? digits[encoder->group >> (18 - 6 * i) & 63] : '=');
	encoder->group = encoder->held = 0;
}

static int encode(void *context, const char *bytes, size_t size, bool is_last)
{
	struct base64 *encoder = context;

	for (size_t i = 0; i < size; i++) {
		encoder->group |= (uint32_t)(uint8_t)bytes[i] << (16 - 8 * encoder->held++);
		if (encoder->held == 3)
			flush_group(encoder);
	}
	if (is_last && encoder->held)
		flush_group(encoder);
	return encoder->out->err;
}

struct writer *base64_open(struct base64 *encoder, struct writer *out)
{
	*encoder = (struct base64){ .in = { .pass_on = encode, .context = encoder }, .out = out };
	return &encoder->in;
}
