#include "formats/input.h"

#include "formats/folded/folded.h"
#include "formats/gperftools/legacy.h"
#include "formats/jfr/jfr.h"
#include "formats/other_formats.h"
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

/* pprof's first bytes hold small tags and lengths, which text has no use for. */
static bool is_text(const char *head, size_t size)
{
	for (size_t i = 0; i < size && i < TELLING_BYTES; i++)
		if ((unsigned char)head[i] <= '\b')
			return false;
	return !gzip_detect(head, size);
}

static bool is_streamed(const char *head, size_t size)
{
	return is_text(head, size) || jfr_detect(head, size);
}

static int read_text(FILE *in, struct reading *reading, struct profile **profile,
		     struct error *error)
{
	struct text_lines lines = { .in = in, .error = error };
	int err;

	while (text_lines_next(&lines) && text_lines_is_comment(&lines))
		continue;
	if (lines.text && legacy_detect_text(lines.text))
		err = legacy_read_text(&lines, profile);
	else if (lines.text && perf_script_detect(lines.text))
		err = perf_script_read(&lines, reading, profile);
	else
		err = folded_read_lines(&lines, profile);
	text_lines_clear(&lines);
	return err;
}

/* Closes the stream. */
static int read_stream(FILE *in, bool is_jfr, struct reading *reading, struct profile **profile,
		       struct error *error)
{
	int err = (is_jfr ? jfr_read : read_text)(in, reading, profile, error);

	fclose(in);
	return err;
}

static int name_other_format(int err, const char *head, size_t size, struct error *error)
{
	const char *advice = err == -EINVAL || err == -EFBIG
				     ? other_format_advice(head, MIN(size, HEAD_BYTES))
				     : NULL;

	return advice ? error_set(error, EINVAL, "%s", advice) : err;
}

int input_parse(const char *bytes, size_t size, struct reading *reading, struct profile **profile,
		struct error *error)
{
	int err;

	if (legacy_detect_binary(bytes, size))
		return legacy_read_binary(bytes, size, reading, profile, error);
	if (is_streamed(bytes, size)) {
		FILE *in = fmemopen((void *)bytes, size, "r");

		err = in ? read_stream(in, jfr_detect(bytes, size), reading, profile, error)
			 : error_from_errno(error, "cannot be read");
	} else {
		err = pprof_read_as(bytes, size, reading, profile, error);
	}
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
	if (*size && is_streamed(head, *size) && fseek(in, 0, SEEK_SET) == 0)
		return in;
	fclose(in);
	return NULL;
}

/* Only folded stacks can be empty and whole. */
static bool may_be_empty(const char *path)
{
	enum output_format format;
	struct error ignored;

	return output_format_of(path, &format, &ignored) == 0 && format == OUTPUT_FOLDED;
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
		err = read_stream(in, jfr_detect(head, size), reading, profile, &cause);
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

bool input_has_ending(const char *path)
{
	static const char *const endings[] = { ".pb.gz",     ".pb",	   ".pprof",
					       ".pprof.gz",  ".prof",	   ".folded",
					       ".folded.gz", ".collapsed", ".collapsed.gz",
					       ".jfr",	     ".jfr.gz" };

	for (size_t i = 0; i < ARRAY_COUNT(endings); i++)
		if (text_has_ending(path, endings[i]))
			return true;
	return false;
}
