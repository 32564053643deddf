#include "pprof/gzip.h"

#include "platform/base/array.h"

#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#define ZLIB_CONST
#include <zlib.h>

enum {
	GZIP_WINDOW = MAX_WBITS + 16, /* 16 asks zlib for gzip's framing */
	MEMORY_LEVEL = 8,
	CHUNK = 1 << 14,
	/* Any input may expand to FREE_BYTES; beyond that, MAX_RATIO marks a bomb. */
	FREE_BYTES = 128 << 20,
	MAX_RATIO = 250,
};

struct compressor {
	z_stream zlib;
	struct writer *out;
	uint8_t chunk[CHUNK];
};

static int compress_bytes(void *context, const char *bytes, size_t size, bool is_last)
{
	struct compressor *compressor = context;

	compressor->zlib.next_in = (const uint8_t *)bytes;
	compressor->zlib.avail_in = (uInt)size;
	do {
		compressor->zlib.next_out = compressor->chunk;
		compressor->zlib.avail_out = CHUNK;
		deflate(&compressor->zlib, is_last ? Z_FINISH : Z_NO_FLUSH);
		writer_put(compressor->out, compressor->chunk, CHUNK - compressor->zlib.avail_out);
	} while (compressor->zlib.avail_out == 0);
	return compressor->out->err;
}

struct writer gzip_open(struct writer *out)
{
	struct compressor *compressor = calloc(1, sizeof(*compressor));
	struct writer writer = { .pass_on = compress_bytes, .context = compressor };

	if (compressor && deflateInit2(&compressor->zlib, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW,
				       MEMORY_LEVEL, Z_DEFAULT_STRATEGY) == Z_OK)
		compressor->out = out;
	else
		writer.err = -ENOMEM;
	return writer;
}

int gzip_close(struct writer *writer)
{
	struct compressor *compressor = writer->context;
	int err = writer_close(writer);

	if (compressor)
		deflateEnd(&compressor->zlib);
	free(compressor);
	return err;
}

bool gzip_detect(const void *bytes, size_t size)
{
	const uint8_t *magic = bytes;

	return size >= 2 && magic[0] == 0x1f && magic[1] == 0x8b;
}

static int expand(z_stream *zlib, size_t limit, char **bytes, size_t *size, struct error *error)
{
	size_t capacity = 0;
	uint32_t stated = 0;

	/* The data ends in its size. That is only a hint, but it spares the copies of growing. */
	if (zlib->avail_in > sizeof(stated))
		memcpy(&stated, zlib->next_in + zlib->avail_in - sizeof(stated), sizeof(stated));
	if (stated <= limit)
		array_grow(bytes, &capacity, (size_t)stated + CHUNK, 1);
	for (;;) {
		if (!array_reserve(*bytes, capacity, *size + CHUNK))
			return error_set(error, ENOMEM, "out of memory");

		size_t room = (capacity <= limit ? capacity : limit + 1) - *size;

		zlib->next_out = (uint8_t *)*bytes + *size;
		zlib->avail_out = (uInt)room;

		int status = inflate(zlib, Z_NO_FLUSH);

		*size += room - zlib->avail_out;
		if (*size > limit)
			return error_set(error, EFBIG, "it expands past the limit of %zu MiB",
					 limit >> 20);
		if (status == Z_STREAM_END && zlib->avail_in == 0)
			return 0;
		if (status == Z_STREAM_END)
			inflateReset(zlib); /* another member follows */
		else if (status == Z_BUF_ERROR)
			return error_set(error, EINVAL, "truncated: the gzip data ends early");
		else if (status != Z_OK)
			return error_set(error, EINVAL, "corrupt gzip data: %s",
					 zlib->msg ?: zError(status));
	}
}

int gzip_expand(const void *bytes, size_t size, size_t most, char **expanded, size_t *expanded_size,
		struct error *error)
{
	z_stream zlib = { .next_in = bytes, .avail_in = (uInt)size };
	size_t limit = size > GZIP_MAX_BYTES / MAX_RATIO ? GZIP_MAX_BYTES : size * MAX_RATIO;

	*expanded = NULL;
	*expanded_size = 0;
	if (inflateInit2(&zlib, GZIP_WINDOW) != Z_OK)
		return error_set(error, ENOMEM, "out of memory");

	int err = expand(&zlib, MIN(MAX(limit, FREE_BYTES), most), expanded, expanded_size, error);

	inflateEnd(&zlib);
	if (err) {
		free(*expanded);
		*expanded = NULL;
	}
	return err;
}
