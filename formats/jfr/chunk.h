/* chunk.h - one chunk of a JFR file: its times, types, constants and records. Context: thread. */
#pragma once

#include "formats/jfr/metadata.h"
#include "platform/base/map.h"

/* The constants that stacks and threads are made of. */
enum jfr_pool {
	POOL_STRING,
	POOL_SYMBOL,
	POOL_CLASS,
	POOL_METHOD,
	POOL_STACK,
	POOL_THREAD,
	POOL_FRAME_TYPE,
	POOL_STATE,
	POOLS,
};

struct jfr_chunk {
	const uint8_t *bytes;
	size_t size;
	int64_t start_ns, duration_ns;
	uint64_t start_ticks;
	double tick_ns;
	struct jfr_metadata metadata;
	const struct jfr_type *pool_types[POOLS], *frame_type;
	struct map pools[POOLS]; /* from a key + 1 to its value's bytes */
	size_t text_allowance;	 /* many constants can name one long text */
	bool is_corrupt;
};

/* The bytes must outlive the chunk. Returns 0, -EINVAL or -ENOMEM; close it either way. */
int jfr_chunk_open(struct jfr_chunk *chunk, const uint8_t *bytes, size_t size);
void jfr_chunk_close(struct jfr_chunk *chunk);

/* At an address from struct jfr_values. It is empty for any other number. */
struct jfr_cursor jfr_cursor_at(const struct jfr_chunk *chunk, uint64_t address);

/* Takes a record from `records`, and returns its type's id. */
static inline uint64_t jfr_next_record(struct jfr_cursor *records, struct jfr_cursor *fields)
{
	*fields = *records;

	uint64_t size = jfr_number(fields), type = jfr_number(fields);

	if (fields->failed || size < (size_t)(fields->at - records->at))
		jfr_fail(records);
	jfr_skip(records, size);
	fields->end = records->at;
	return type;
}

/* All zero if there is no such constant, which is how JFR says null. */
struct jfr_values jfr_constant(const struct jfr_chunk *chunk, enum jfr_pool pool, uint64_t key);
/* Adds the string at an address to `out`. */
void jfr_print(struct jfr_chunk *chunk, uint64_t address, struct writer *out);
void jfr_print_symbol(struct jfr_chunk *chunk, uint64_t key, struct writer *out);

int64_t jfr_duration_ns(const struct jfr_chunk *chunk, uint64_t ticks);
int64_t jfr_time_ns(const struct jfr_chunk *chunk, uint64_t ticks);
