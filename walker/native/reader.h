/* reader.h - reads bytes and DWARF numbers from memory that may not be there. Context: signal.
 *
 * A failure sticks and reads as zeros, so a caller checks once, after a run of reads. */
#pragma once

#include "platform/arch/guard.h"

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

uint8_t reader_byte(struct reader *reader);
/* Little-endian, of one to eight bytes. */
uint64_t reader_unsigned(struct reader *reader, unsigned size);
int64_t reader_signed(struct reader *reader, unsigned size);
uint64_t reader_uleb(struct reader *reader);
int64_t reader_sleb(struct reader *reader);
void reader_skip(struct reader *reader, uint64_t size);
