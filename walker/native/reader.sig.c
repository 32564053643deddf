#include "walker/native/reader.h"

static int64_t extend_sign(uint64_t value, unsigned bits)
{
	return bits == 0 || bits >= 64 ? (int64_t)value
				       : (int64_t)(value << (64 - bits)) >> (64 - bits);
}

uint64_t reader_unsigned(struct reader *reader, unsigned size)
{
	uint64_t value = 0;

	for (unsigned i = 0; i < size; i++)
		value |= (uint64_t)reader_byte(reader) << 8 * i;
	return value;
}

int64_t reader_signed(struct reader *reader, unsigned size)
{
	return extend_sign(reader_unsigned(reader, size), 8 * size);
}

static uint64_t read_leb(struct reader *reader, unsigned *bits)
{
	uint64_t value = 0;

	for (*bits = 7; *bits <= 70; *bits += 7) {
		uint8_t byte = reader_byte(reader);

		value |= (uint64_t)(byte & 0x7f) << (*bits - 7);
		if (!(byte & 0x80))
			return value;
	}
	reader->failed = true;
	return 0;
}

uint64_t reader_uleb(struct reader *reader)
{
	unsigned bits;

	return read_leb(reader, &bits);
}

int64_t reader_sleb(struct reader *reader)
{
	unsigned bits;
	uint64_t value = read_leb(reader, &bits);

	return extend_sign(value, bits);
}

void reader_skip(struct reader *reader, uint64_t size)
{
	if (size > reader->end - reader->at)
		reader->failed = true;
	else
		reader->at += size;
}
