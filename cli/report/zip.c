#include "cli/report/zip.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#define ZLIB_CONST
#include <zlib.h>

/* The sizes of the format's records, and the offsets of their fields. */
enum {
	END_SIZE = 22,
	END_DIRECTORY = 16,
	ENTRY_SIZE = 46,
	ENTRY_METHOD = 10,
	ENTRY_PACKED_SIZE = 20,
	ENTRY_PLAIN_SIZE = 24,
	ENTRY_NAME_SIZE = 28,
	ENTRY_EXTRA_SIZE = 30,
	ENTRY_COMMENT_SIZE = 32,
	ENTRY_HEADER = 42,
	HEADER_SIZE = 30,
	HEADER_NAME_SIZE = 26,
	HEADER_EXTRA_SIZE = 28,
	METHOD_STORED = 0,
};

static size_t number_at(const struct zip *zip, size_t at, size_t size)
{
	size_t number = 0;

	while (size--)
		number = number << 8 | zip->bytes[at + size];
	return number;
}

static bool has_record(const struct zip *zip, size_t at, const char *mark, size_t size)
{
	return at <= zip->size && size <= zip->size - at &&
	       memcmp(zip->bytes + at, mark, strlen(mark)) == 0;
}

static int map(struct zip *zip, const char *path, struct error *error)
{
	int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	struct stat status;

	*zip = (struct zip){ 0 };
	if (file < 0)
		return error_from_errno(error, "cannot read %s", path);

	void *bytes = fstat(file, &status)
			      ? MAP_FAILED
			      : mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, file, 0);

	close(file);
	if (bytes != MAP_FAILED)
		*zip = (struct zip){ bytes, (size_t)status.st_size };
	return 0;
}

int zip_open(struct zip *zip, const char *path,
	     bool (*found)(const char *name, size_t length, size_t place, void *context),
	     void *context, struct error *error)
{
	int err = map(zip, path, error);
	size_t end = zip->size - END_SIZE;

	if (err)
		return err;
	/* A comment may follow the last record. */
	while (zip->size - end <= UINT16_MAX + END_SIZE &&
	       !has_record(zip, end, "PK\5\6", END_SIZE))
		end--;
	if (!has_record(zip, end, "PK\5\6", END_SIZE))
		return error_set(error, EINVAL, "%s is neither a folder nor a jar", path);
	for (size_t at = number_at(zip, end + END_DIRECTORY, 4);
	     has_record(zip, at, "PK\1\2", ENTRY_SIZE);) {
		size_t length = number_at(zip, at + ENTRY_NAME_SIZE, 2);

		if (length > zip->size - at - ENTRY_SIZE)
			return error_set(error, EINVAL, "%s is cut off", path);
		if (!found((const char *)zip->bytes + at + ENTRY_SIZE, length, at, context))
			return error_set(error, ENOMEM, "out of memory");
		at += ENTRY_SIZE + length + number_at(zip, at + ENTRY_EXTRA_SIZE, 2) +
		      number_at(zip, at + ENTRY_COMMENT_SIZE, 2);
	}
	return 0;
}

static bool expand(const uint8_t *packed, size_t packed_size, char *text, size_t size)
{
	z_stream zlib = { .next_in = packed,
			  .avail_in = (uInt)packed_size,
			  .avail_out = (uInt)size };

	zlib.next_out = (uint8_t *)text;
	if (inflateInit2(&zlib, -MAX_WBITS) != Z_OK)
		return false;

	bool is_whole = inflate(&zlib, Z_FINISH) == Z_STREAM_END && !zlib.avail_out;

	inflateEnd(&zlib);
	return is_whole;
}

char *zip_read(const struct zip *zip, size_t place, size_t limit)
{
	size_t header = number_at(zip, place + ENTRY_HEADER, 4);
	size_t packed_size = number_at(zip, place + ENTRY_PACKED_SIZE, 4);
	size_t size = number_at(zip, place + ENTRY_PLAIN_SIZE, 4);

	if (size > limit || !has_record(zip, header, "PK\3\4", HEADER_SIZE))
		return NULL;

	size_t start = header + HEADER_SIZE + number_at(zip, header + HEADER_NAME_SIZE, 2) +
		       number_at(zip, header + HEADER_EXTRA_SIZE, 2);
	char *text = has_record(zip, start, "", packed_size) ? calloc(size + 1, 1) : NULL;

	if (text && number_at(zip, place + ENTRY_METHOD, 2) == METHOD_STORED && size == packed_size)
		return memcpy(text, zip->bytes + start, size);
	if (text && expand(zip->bytes + start, packed_size, text, size))
		return text;
	free(text);
	return NULL;
}

void zip_close(struct zip *zip)
{
	if (zip->bytes)
		munmap((void *)zip->bytes, zip->size);
	*zip = (struct zip){ 0 };
}
