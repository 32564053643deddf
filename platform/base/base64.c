#include "platform/base/base64.h"

static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

static void flush_group(struct base64 *encoder)
{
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

bool base64_decode(const char *text, char *out, size_t size)
{
	uint32_t group = 0;
	size_t bits = 0, used = 0;

	for (text += strspn(text, " "); *text && *text != '='; text++) {
		const char *digit = strchr(digits, *text);

		if (!digit || used + 1 >= size)
			return false;
		group = group << 6 | (uint32_t)(digit - digits);
		bits += 6;
		if (bits >= 8)
			out[used++] = (char)(group >> (bits -= 8));
	}
	out[used] = '\0';
	return strlen(out) == used;
}
