#include "walker/native/reader.h"

static int64_t extend_sign(uint64_t value, unsigned bits)
{
	return bits == 0 || bits >= 64 ? (int64_t)value
				       : (int64_t)(value << (64 - bits)) >> (64 - bits);
}

/* Not inlined: this code runs cold, where its size is its cost. */
__attribute__((noinline)) uint8_t reader_byte(struct reader *reader)
{
	uintptr_t word_at = reader->at & ~(uintptr_t)7;

	if (!reader_has_more(reader) ||
	    (word_at != reader->word_at && !guard_load(reader->guard, word_at, &reader->word))) {
		reader->failed = true;
		return 0;
	}
	reader->word_at = word_at;
	return (uint8_t)(reader->word >> reader->at++ % 8 * 8);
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
