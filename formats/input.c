#include "formats/input.h"

#include "formats/folded/folded.h"
#include "formats/gperftools/legacy.h"
#include "formats/jfr/jfr.h"
#include "formats/output.h"
#include "formats/perf/script.h"
#include "platform/base/array.h"
#include "platform/base/text.h"
#include "platform/os/file.h"
#include "pprof/codec.h"
#include "pprof/gzip.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

enum {
	HEAD_BYTES = 512,
	TELLING_BYTES = 64,
};

/* Those of FORMAT rows come first, in the order of enum output_format. */
struct reader {
	const char *endings[OUTPUT_MAX_ENDINGS]; /* as it is written */
	const char *more_endings[OUTPUT_MAX_ENDINGS];
	/* What none detects is folded stacks if it is text, and otherwise pprof. */
	bool (*detect_bytes)(const void *head, size_t size);
	bool (*detect_line)(const char *first_line);
	/* At most one of these. Their errors do not name the file. */
	int (*read_bytes)(const void *bytes, size_t size, struct reading *reading,
			  struct profile **profile, struct error *error);
	int (*read_stream)(FILE *in, struct reading *reading, struct profile **profile,
			   struct error *error);
	int (*read_lines)(struct text_lines *lines, struct reading *reading,
			  struct profile **profile);
	bool may_be_empty;
};

static int read_pprof(const void *bytes, size_t size, struct reading *reading,
		      struct profile **profile, struct error *error)
{
	return pprof_read_as(bytes, size, reading, profile, error);
}

#define UNWRAP(...) __VA_ARGS__

static const struct reader readers[] = {
#define FORMAT(id, name, names, type, writer, reader)                                              \
	{ .endings = { UNWRAP names }, UNWRAP reader },
#define IMPORT(reader) { UNWRAP reader },
#include "formats/formats.def"
};

static const struct foreign {
	const char *start, *within, *advice;
} foreign[] = {
#define FOREIGN(...) { __VA_ARGS__ },
#include "formats/formats.def"
};

#define for_each_reader(reader)                                                                    \
	for (const struct reader *(reader) = readers; (reader) < readers + ARRAY_COUNT(readers);   \
	     (reader)++)

/* What the file is, and what to do about it; or NULL. A valid profile could start in the same way,
 * so ask only once reading has failed. */
static const char *advice_for(const char *head, size_t size)
{
	size_t mark = strlen(TEXT_BYTE_ORDER_MARK);
	size_t skipped = size >= mark && memcmp(head, TEXT_BYTE_ORDER_MARK, mark) == 0 ? mark : 0;

	while (skipped < size && head[skipped] && strchr(" \t\r\n", head[skipped]))
		skipped++;
	head += skipped;
	size -= skipped;
	for (const struct foreign *format = foreign; format < foreign + ARRAY_COUNT(foreign);
	     format++)
		if (size >= strlen(format->start) &&
		    strncasecmp(head, format->start, strlen(format->start)) == 0 &&
		    (!format->within || memmem(head, size, format->within, strlen(format->within))))
			return format->advice;
	return NULL;
}

/* pprof's first bytes hold small tags and lengths, which text has no use for. */
static bool is_text(const char *head, size_t size)
{
	for (size_t i = 0; i < size && i < TELLING_BYTES; i++)
		if ((unsigned char)head[i] <= '\b')
			return false;
	return !gzip_detect(head, size);
}

/* NULL for text, whose format goes by its first line. */
static const struct reader *reader_of_bytes(const char *head, size_t size)
{
	for_each_reader(reader)
		if (reader->detect_bytes && reader->detect_bytes(head, size))
			return reader;
	return is_text(head, size) ? NULL : &readers[OUTPUT_PPROF];
}

static const struct reader *reader_of_text(const char *first_line)
{
	for_each_reader(reader)
		if (first_line && reader->detect_line && reader->detect_line(first_line))
			return reader;
	return &readers[OUTPUT_FOLDED];
}

static int read_text(FILE *in, struct reading *reading, struct profile **profile,
		     struct error *error)
{
	struct text_lines lines = { .in = in, .error = error };

	while (text_lines_next(&lines) && text_lines_is_comment(&lines) &&
	       !perf_script_is_timed_sample(lines.text))
		continue;

	int err = reader_of_text(lines.text)->read_lines(&lines, reading, profile);

	text_lines_clear(&lines);
	return err;
}

/* Closes the stream. `reader` is NULL for text. */
static int read_stream(FILE *in, const struct reader *reader, struct reading *reading,
		       struct profile **profile, struct error *error)
{
	int err = (reader ? reader->read_stream : read_text)(in, reading, profile, error);

	fclose(in);
	return err;
}

static int name_other_format(int err, const char *head, size_t size, struct error *error)
{
	const char *advice =
		err == -EINVAL || err == -EFBIG ? advice_for(head, MIN(size, HEAD_BYTES)) : NULL;

	return advice ? error_set(error, EINVAL, "%s", advice) : err;
}

int input_parse(const char *bytes, size_t size, struct reading *reading, struct profile **profile,
		struct error *error)
{
	const struct reader *reader = reader_of_bytes(bytes, size);
	FILE *in;
	int err;

	if (reader && reader->read_bytes)
		err = reader->read_bytes(bytes, size, reading, profile, error);
	else if ((in = fmemopen((void *)bytes, size, "r")))
		err = read_stream(in, reader, reading, profile, error);
	else
		err = error_from_errno(error, "cannot be read");
	return name_other_format(err, bytes, size, error);
}

/* Frees the bytes, as early as it can. */
static int expand_and_parse(char *bytes, size_t size, struct reading *reading,
			    struct profile **profile, struct error *error)
{
	int err = 0;

	if (gzip_detect(bytes, size)) {
		char *compressed = bytes;

		err = gzip_expand(compressed, size, GZIP_MAX_BYTES, &bytes, &size, error);
		free(compressed);
	}
	err = err ?: input_parse(bytes, size, reading, profile, error);
	free(bytes);
	return err;
}

/* Text and JFR are bulky, so a plain file of either is streamed. NULL for anything else. */
static FILE *open_if_streamed(const char *path, char head[HEAD_BYTES], size_t *size)
{
	struct stat status;
	FILE *in = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "re") : NULL;

	if (!in)
		return NULL;
	*size = fread(head, 1, HEAD_BYTES, in);

	const struct reader *reader = reader_of_bytes(head, *size);

	if (*size && (!reader || reader->read_stream) && fseek(in, 0, SEEK_SET) == 0)
		return in;
	fclose(in);
	return NULL;
}

static bool may_be_empty(const char *path)
{
	enum output_format format;
	struct error ignored;

	return output_format_of(path, &format, &ignored) == 0 && readers[format].may_be_empty;
}

int input_load(const char *path, struct reading *reading, struct profile **profile,
	       struct error *error)
{
	char head[HEAD_BYTES], *bytes;
	size_t size;
	FILE *in = open_if_streamed(path, head, &size);
	struct error cause;
	int err;

	if (in) {
		err = read_stream(in, reader_of_bytes(head, size), reading, profile, &cause);
		err = name_other_format(err, head, size, &cause);
	} else {
		err = file_read(path, GZIP_MAX_BYTES, &bytes, &size, error);
		if (err)
			return err;
		if (!size && !may_be_empty(path)) {
			free(bytes);
			return error_set(error, EINVAL, "%s is empty", path);
		}
		err = expand_and_parse(bytes, size, reading, profile, &cause);
	}
	return err ? error_set(error, -err, "%s: %s", path, cause.text) : 0;
}

static bool has_one_of(const char *path, const char *const endings[OUTPUT_MAX_ENDINGS])
{
	char gzipped[32];

	for (size_t i = 0; i < OUTPUT_MAX_ENDINGS && endings[i]; i++) {
		snprintf(gzipped, sizeof(gzipped), "%s.gz", endings[i]);
		if (text_has_ending(path, endings[i]) || text_has_ending(path, gzipped))
			return true;
	}
	return false;
}

bool input_has_ending(const char *path)
{
	for_each_reader(reader)
		if ((reader->read_bytes || reader->read_stream || reader->read_lines) &&
		    (has_one_of(path, reader->endings) || has_one_of(path, reader->more_endings)))
			return true;
	return false;
}
