/* writer.h - buffered output without stdio. Context: thread.
 *
 * Inside a host no FILE may exist: fflush(NULL), exit and fork all take the lock of every stream.
 * A writer remembers its first error, so callers check once, at the end. */
#pragma once

#include "platform/base/varint.h"

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

/* A zeroed writer collects its bytes in memory. */
struct writer {
	char *bytes;
	size_t size, capacity;
	int err; /* 0 or -errno */
	/* If set, takes the bytes whenever enough have gathered. Returns 0 or -errno. */
	int (*pass_on)(void *context, const char *bytes, size_t size, bool is_last);
	void *context;
};

/* False if the writer has failed. */
bool writer_make_room(struct writer *writer, size_t size);

static inline void writer_put(struct writer *writer, const void *bytes, size_t size)
{
	if (size && (size <= writer->capacity - writer->size || writer_make_room(writer, size))) {
		memcpy(writer->bytes + writer->size, bytes, size);
		writer->size += size;
	}
}

static inline void writer_byte(struct writer *writer, int byte)
{
	writer_put(writer, &(unsigned char){ (unsigned char)byte }, 1);
}

static inline void writer_text(struct writer *writer, const char *text)
{
	writer_put(writer, text, strlen(text));
}

static inline void writer_varint(struct writer *writer, uint64_t number)
{
	uint8_t bytes[VARINT_MAX_BYTES];

	writer_put(writer, bytes, (size_t)(varint_put(bytes, number) - bytes));
}

void writer_printf(struct writer *writer, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* What it has collected, until the next write. "" if it has failed. */
const char *writer_string(struct writer *writer);

/* Empties a writer that collects, and keeps its memory. */
static inline struct writer *writer_rewind(struct writer *writer)
{
	writer->size = 0;
	writer->err = 0;
	return writer;
}

/* Passes the rest on, if there is anywhere to, and frees. Returns the first error. */
int writer_close(struct writer *writer);
