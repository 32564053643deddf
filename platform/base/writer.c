#include "platform/base/writer.h"

#include "platform/base/array.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum {
	BUFFER_BYTES = 16 << 10
};

static void flush(struct writer *writer, bool is_last)
{
	if (!writer->err)
		writer->err =
			writer->pass_on(writer->context, writer->bytes, writer->size, is_last);
	writer->size = 0;
}

bool writer_make_room(struct writer *writer, size_t size)
{
	if (writer->pass_on && writer->size > 0)
		flush(writer, false);

	size_t needed = writer->pass_on && size < BUFFER_BYTES ? BUFFER_BYTES : writer->size + size;

	if (!writer->err && !array_reserve(writer->bytes, writer->capacity, needed))
		writer->err = -ENOMEM;
	return !writer->err;
}

void writer_printf(struct writer *writer, const char *format, ...)
{
	/* The first try tells how much room the second needs. */
	for (size_t needed = 1; needed;) {
		va_list args;

		if (needed > writer->capacity - writer->size && !writer_make_room(writer, needed))
			return;

		size_t room = writer->capacity - writer->size;

		va_start(args, format);

		int length = vsnprintf(writer->bytes + writer->size, room, format, args);

		va_end(args);
		if (length < 0)
			writer->err = -EOVERFLOW;
		needed = length < 0 || (size_t)length < room ? 0 : (size_t)length + 1;
		if (!needed && length > 0)
			writer->size += (size_t)length;
	}
}

const char *writer_string(struct writer *writer)
{
	writer_byte(writer, '\0');
	if (writer->err)
		return "";
	writer->size--;
	return writer->bytes;
}

int writer_close(struct writer *writer)
{
	if (writer->pass_on)
		flush(writer, true);

	int err = writer->err;

	free(writer->bytes);
	*writer = (struct writer){ 0 };
	return err;
}
