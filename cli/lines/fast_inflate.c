/* fast_inflate.c - the linker sends calls of zlib's inflate here. libelf expands each compressed
 * debug section in one call, which is most of what a short `record` costs where the C library has
 * debug symbols. libdeflate does that in under half the time, but takes only whole streams. */
#include <libdeflate.h>
#include <stdbool.h>
#include <zlib.h>

int __real_inflate(z_stream *stream, int flush);
int __wrap_inflate(z_stream *stream, int flush);

int __wrap_inflate(z_stream *stream, int flush)
{
	struct libdeflate_decompressor *decompressor =
		flush == Z_FINISH && stream->total_in == 0 ? libdeflate_alloc_decompressor() : NULL;
	size_t read, written;
	bool is_whole = decompressor &&
			libdeflate_zlib_decompress_ex(
				decompressor, stream->next_in, stream->avail_in, stream->next_out,
				stream->avail_out, &read, &written) == LIBDEFLATE_SUCCESS;

	libdeflate_free_decompressor(decompressor);
	if (!is_whole)
		return __real_inflate(stream, flush);
	stream->next_in += read;
	stream->avail_in -= read;
	stream->total_in = read;
	stream->next_out += written;
	stream->avail_out -= written;
	stream->total_out = written;
	return Z_STREAM_END;
}
