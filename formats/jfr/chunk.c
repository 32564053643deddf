#include "formats/jfr/chunk.h"

#include <endian.h>
#include <errno.h>
#include <sys/param.h>

/* 36 years: sums of a few of these and a date still fit. */
#define LONGEST_NS (INT64_C(1) << 60)

enum {
	TEXT_FOR_EACH_BYTE = 256
};

static const char *const pool_names[POOLS] = {
	[POOL_STRING] = "java.lang.String",	   [POOL_SYMBOL] = "jdk.types.Symbol",
	[POOL_CLASS] = "java.lang.Class",	   [POOL_METHOD] = "jdk.types.Method",
	[POOL_STACK] = "jdk.types.StackTrace",	   [POOL_THREAD] = "java.lang.Thread",
	[POOL_FRAME_TYPE] = "jdk.types.FrameType", [POOL_STATE] = "jdk.types.ThreadState",
};

struct jfr_cursor jfr_cursor_at(const struct jfr_chunk *chunk, uint64_t address)
{
	uint64_t offset = address - (uintptr_t)chunk->bytes;

	return (struct jfr_cursor){ .at = chunk->bytes + MIN(offset, chunk->size),
				    .end = chunk->bytes + chunk->size };
}

/* The fields of the record at `offset`, after its start and duration. */
static struct jfr_cursor open_record(const struct jfr_chunk *chunk, uint64_t offset, uint64_t type)
{
	struct jfr_cursor records = jfr_cursor_at(chunk, (uintptr_t)chunk->bytes + offset), fields;

	if (jfr_next_record(&records, &fields) != type || records.failed)
		jfr_fail(&fields);
	jfr_number(&fields);
	jfr_number(&fields);
	return fields;
}

static int index_pool(struct jfr_chunk *chunk, struct jfr_cursor *cursor)
{
	const struct jfr_type *type = jfr_type_with_id(&chunk->metadata, jfr_number(cursor));
	enum jfr_pool pool = 0;
	struct jfr_values unused;

	if (!type)
		return -EINVAL;
	while (pool < POOLS && chunk->pool_types[pool] != type)
		pool++;
	for (size_t left = jfr_count(cursor); left > 0 && !cursor->failed; left--) {
		uint64_t key = jfr_number(cursor) + 1;

		if (pool < POOLS && key && !map_put(&chunk->pools[pool], key, (void *)cursor->at))
			return -ENOMEM;
		jfr_read_values(&chunk->metadata, type, cursor, &unused);
	}
	return 0;
}

/* Each checkpoint leads to the one before, whose constants win, as they do in the JDK. */
static int index_constants(struct jfr_chunk *chunk, uint64_t offset)
{
	for (const uint8_t *later = chunk->bytes + chunk->size;;) {
		struct jfr_cursor cursor = open_record(chunk, offset, JFR_CHECKPOINT_ID);
		uint64_t step = jfr_number(&cursor);
		int err = cursor.end > later ? -EINVAL : 0;

		jfr_byte(&cursor);
		for (size_t left = jfr_count(&cursor); left > 0 && !err; left--)
			err = index_pool(chunk, &cursor);
		if (err || cursor.failed || !step)
			return cursor.failed ? -EINVAL : err;
		later = chunk->bytes + offset;
		offset += step;
	}
}

int jfr_chunk_open(struct jfr_chunk *chunk, const uint8_t *bytes, size_t size)
{
	const struct jfr_header *header = (const void *)bytes;

	*chunk = (struct jfr_chunk){
		.bytes = bytes,
		.size = size,
		.start_ns = (int64_t)MIN(be64toh(header->start_ns), 4 * LONGEST_NS),
		.duration_ns = (int64_t)MIN(be64toh(header->duration_ns), LONGEST_NS),
		.start_ticks = be64toh(header->start_ticks),
		.tick_ns = 1e9 / (double)MAX(be64toh(header->ticks_per_second), 1),
		.text_allowance = TEXT_FOR_EACH_BYTE * size,
	};

	struct jfr_cursor cursor = open_record(chunk, be64toh(header->metadata), JFR_METADATA_ID);

	jfr_number(&cursor); /* its version */

	int err = jfr_metadata_read(&chunk->metadata, &cursor);

	for (enum jfr_pool pool = 0; pool < POOLS; pool++)
		chunk->pool_types[pool] = jfr_type_named(&chunk->metadata, pool_names[pool]);
	chunk->frame_type = jfr_type_named(&chunk->metadata, "jdk.types.StackFrame");
	return err ?: index_constants(chunk, be64toh(header->last_checkpoint));
}

void jfr_chunk_close(struct jfr_chunk *chunk)
{
	jfr_metadata_clear(&chunk->metadata);
	for (enum jfr_pool pool = 0; pool < POOLS; pool++)
		map_clear(&chunk->pools[pool]);
}

struct jfr_values jfr_constant(const struct jfr_chunk *chunk, enum jfr_pool pool, uint64_t key)
{
	const void *bytes = key + 1 ? map_get(&chunk->pools[pool], key + 1) : NULL;
	struct jfr_cursor cursor = jfr_cursor_at(chunk, (uintptr_t)bytes);
	struct jfr_values values = { 0 };

	if (bytes)
		jfr_read_values(&chunk->metadata, chunk->pool_types[pool], &cursor, &values);
	return values;
}

void jfr_print(struct jfr_chunk *chunk, uint64_t address, struct writer *out)
{
	struct jfr_cursor cursor = jfr_cursor_at(chunk, address);
	size_t before = out->size;

	if (!chunk->is_corrupt && jfr_string(&cursor, out) == JFR_STRING_POOLED) {
		cursor = jfr_cursor_at(
			chunk, jfr_constant(chunk, POOL_STRING, jfr_number(&cursor)).of[ROLE_TEXT]);
		jfr_string(&cursor, out);
	}
	chunk->is_corrupt |= out->size - before > chunk->text_allowance;
	chunk->text_allowance -= MIN(out->size - before, chunk->text_allowance);
}

void jfr_print_symbol(struct jfr_chunk *chunk, uint64_t key, struct writer *out)
{
	jfr_print(chunk, jfr_constant(chunk, POOL_SYMBOL, key).of[ROLE_TEXT], out);
}

static int64_t signed_duration_ns(const struct jfr_chunk *chunk, uint64_t ticks)
{
	double ns = (double)(int64_t)ticks * chunk->tick_ns;

	return (int64_t)MAX(MIN(ns, (double)LONGEST_NS), -(double)LONGEST_NS);
}

int64_t jfr_duration_ns(const struct jfr_chunk *chunk, uint64_t ticks)
{
	return MAX(signed_duration_ns(chunk, ticks), 0);
}

int64_t jfr_time_ns(const struct jfr_chunk *chunk, uint64_t ticks)
{
	int64_t ns = chunk->start_ns + signed_duration_ns(chunk, ticks - chunk->start_ticks);

	return MAX(ns, 0);
}
