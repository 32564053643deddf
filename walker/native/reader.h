/* reader.h - reads bytes and DWARF numbers from memory that may not be there. Context: signal.
 *
 * A failure sticks and reads as zeros, so a caller checks once, after a run of reads. */
#pragma once

#include "walker/guard.h"

struct reader {
	struct guard *guard;
	uintptr_t at, end;
	uintptr_t word_at, word; /* the aligned word that was loaded last */
	bool failed;
};

static inline struct reader reader_at(struct guard *guard, uintptr_t at, size_t size)
{
	return (struct reader){ .guard = guard, .at = at, .end = at + size, .word_at = 1 };
}

static inline bool reader_has_more(const struct reader *reader)
{
	return !reader->failed && reader->at < reader->end;
}

static inline uint8_t reader_byte(struct reader *reader)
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

/* Little-endian, of one to eight bytes. */
uint64_t reader_unsigned(struct reader *reader, unsigned size);
int64_t reader_signed(struct reader *reader, unsigned size);
uint64_t reader_uleb(struct reader *reader);
int64_t reader_sleb(struct reader *reader);
void reader_skip(struct reader *reader, uint64_t size);
