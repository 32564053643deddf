/* wire.h - numbers and strings as a JFR file holds them. Context: thread. */
#pragma once

#include "platform/base/writer.h"

#define JFR_MAGIC "FLR" /* with its NUL */
/* In place of a descriptor, this marks a frame that is no Java method, as in async-profiler. */
#define JFR_NOT_JAVA "()L;"
#define JFR_KERNEL "(Lk;)L;"
#define JFR_NOT_AVAILABLE (UINT64_C(1) << 63)

enum {
	JFR_METADATA_ID,
	JFR_CHECKPOINT_ID,
};

enum jfr_string_encoding {
	JFR_STRING_NULL,
	JFR_STRING_EMPTY,
	JFR_STRING_POOLED,
	JFR_STRING_UTF8,
	JFR_STRING_CHARS,
	JFR_STRING_LATIN1,
};

/* Big-endian. Places count from the start of the chunk. */
struct jfr_header {
	char magic[4];
	uint16_t major, minor;
	uint64_t size, last_checkpoint, metadata;
	uint64_t start_ns, duration_ns, start_ticks, ticks_per_second;
	uint32_t flags;
} __attribute__((packed));

/* One that has failed is at its end, and gives zeroes. */
struct jfr_cursor {
	const uint8_t *at, *end;
	bool failed;
};

static inline uint64_t jfr_fail(struct jfr_cursor *cursor)
{
	cursor->at = cursor->end;
	cursor->failed = true;
	return 0;
}

static inline uint8_t jfr_byte(struct jfr_cursor *cursor)
{
	return cursor->at < cursor->end ? *cursor->at++ : (uint8_t)jfr_fail(cursor);
}

/* Seven bits in each byte, low first, but all eight in the ninth. */
static inline uint64_t jfr_number(struct jfr_cursor *cursor)
{
	uint64_t value = 0;

	for (unsigned shift = 0; shift < 56; shift += 7) {
		uint8_t byte = jfr_byte(cursor);

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
	return value | (uint64_t)jfr_byte(cursor) << 56;
}

/* Of things that follow, each of a byte at least. */
static inline size_t jfr_count(struct jfr_cursor *cursor)
{
	uint64_t count = jfr_number(cursor);

	return count <= (size_t)(cursor->end - cursor->at) ? count : jfr_fail(cursor);
}

static inline void jfr_skip(struct jfr_cursor *cursor, size_t size)
{
	if (size <= (size_t)(cursor->end - cursor->at))
		cursor->at += size;
	else
		jfr_fail(cursor);
}

/* The top bit of each byte that has none, and so ends a number. */
static inline uint64_t jfr_ends_in(uint64_t word)
{
	return ~word & UINT64_C(0x8080808080808080);
}

static inline size_t jfr_count_ends(uint64_t ends)
{
	return (ends >> 7) * UINT64_C(0x0101010101010101) >> 56;
}

void jfr_skip_numbers(struct jfr_cursor *cursor, size_t count);

/* Adds a string to `out`, which may be NULL, as UTF-8. For a pooled one it adds nothing, and
 * leaves the cursor at its key. */
enum jfr_string_encoding jfr_string(struct jfr_cursor *cursor, struct writer *out);

void jfr_put_number(struct writer *out, uint64_t value);
void jfr_put_string(struct writer *out, const char *text);
#define jfr_put_numbers(out, ...)                                                                  \
	jfr_put_listed(out, (const uint64_t[]){ __VA_ARGS__ },                                     \
		       sizeof((const uint64_t[]){ __VA_ARGS__ }) / sizeof(uint64_t))
void jfr_put_listed(struct writer *out, const uint64_t *numbers, size_t count);
/* Passes on, after its size, what `record` has collected, and empties that. */
void jfr_put_record(struct writer *record, struct writer *out);
/* Starts a record whose type and fields take `size` bytes. */
void jfr_put_size(struct writer *out, size_t size);

static inline size_t jfr_size_width(size_t size)
{
	return size + 1 < 0x80 ? 1 : 5;
}
