#include "walker/openj9/lines.h"

static int sign_extended(unsigned value, unsigned bits)
{
	unsigned sign = 1U << (bits - 1);

	return (int)((value & (2 * sign - 1)) ^ sign) - (int)sign;
}

/* An entry adds to the bytecode index and to the line. Its first bits tell its length. */
int openj9_line_of(const uint8_t *table, size_t size, int bci)
{
	unsigned at = 0;
	uint16_t line = 0;

	for (const uint8_t *entry = table, *end = table + size; entry < end;) {
		size_t length = *entry < 0x80 ? 1 : *entry < 0xc0 ? 2 : *entry < 0xe0 ? 3 : 5;
		int step;

		if (length > (size_t)(end - entry))
			break;
		if (length == 1) {
			at += *entry >> 2;
			step = *entry & 3;
		} else if (length == 2) {
			at += *entry >> 1 & 0x1f;
			step = sign_extended((unsigned)(*entry << 8 | entry[1]), 9);
		} else if (length == 3) {
			unsigned bits = (unsigned)(*entry << 16 | entry[2] << 8 | entry[1]);

			at += bits >> 14 & 0x7f;
			step = sign_extended(bits, 14);
		} else {
			at += (unsigned)(entry[2] << 8 | entry[1]);
			step = entry[4] << 8 | entry[3];
		}
		if (at > (unsigned)bci)
			break;
		line = (uint16_t)(line + step);
		entry += length;
	}
	return line;
}
