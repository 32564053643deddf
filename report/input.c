#include "report/input.h"

#include "base/array.h"
#include "base/text.h"
#include "os/file.h"
#include "pprof/codec.h"
#include "pprof/gzip.h"
#include "report/folded.h"
#include "report/output.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum {
	HEAD_BYTES = 64
};

/* Files that people mistake for profiles that can be read. */
static const struct mistaken_format {
	const char *magic, *advice;
} mistaken_formats[] = {
	{ "<!doctype", "it is a page; give the pprof or folded file instead" },
	{ "<?xml", "it is a picture or other XML; give the pprof or folded file instead" },
	{ "PERFILE2", "it is perf's own data; fold its stacks first" },
	{ "\xff\xfe", "it is UTF-16 text; save it as UTF-8" },
	{ "\xfe\xff", "it is UTF-16 text; save it as UTF-8" },
};

static const char *advice_on(const char *head, size_t size)
{
	if (size >= sizeof("FLR") && memcmp(head, "FLR", sizeof("FLR")) == 0)
		return "it is a JFR recording; convert it to pprof or folded stacks first";
	for (size_t i = 0; i < ARRAY_COUNT(mistaken_formats); i++)
		if (size >= strlen(mistaken_formats[i].magic) &&
		    strncasecmp(head, mistaken_formats[i].magic,
				strlen(mistaken_formats[i].magic)) == 0)
			return mistaken_formats[i].advice;
	return NULL;
}

/* pprof's first bytes hold small tags and lengths, which text has no use for. */
static bool is_text(const char *head, size_t size)
{
	for (size_t i = 0; i < size && i < HEAD_BYTES; i++)
		if ((unsigned char)head[i] <= '\b')
			return false;
	return !gzip_detect(head, size) && !advice_on(head, size);
}

static int parse_plain(char *bytes, size_t size, struct profile **profile, struct error *error)
{
	const char *advice = advice_on(bytes, size);

	if (advice)
		return error_set(error, EINVAL, "%s", advice);
	if (!is_text(bytes, size))
		return pprof_read(bytes, size, profile, error);

	FILE *in = fmemopen(bytes, size, "r");

	if (!in)
		return error_from_errno(error, "cannot be read");

	int err = folded_read(in, profile, error);

	fclose(in);
	return err;
}

/* Frees the bytes, as early as it can. */
static int parse(char *bytes, size_t size, struct profile **profile, struct error *error)
{
	int err = 0;

	if (gzip_detect(bytes, size)) {
		char *compressed = bytes;

		err = gzip_expand(compressed, size, &bytes, &size, error);
		free(compressed);
	}
	err = err ?: parse_plain(bytes, size, profile, error);
	free(bytes);
	return err;
}

/* Folded text is bulky, so a plain file of it is streamed. NULL for anything else. */
static FILE *open_if_text(const char *path)
{
	struct stat status;
	char head[HEAD_BYTES];
	FILE *in = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "re") : NULL;

	if (!in)
		return NULL;

	size_t size = fread(head, 1, sizeof(head), in);

	if (size && is_text(head, size) && fseek(in, 0, SEEK_SET) == 0)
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

int input_load(const char *path, struct profile **profile, struct error *error)
{
	FILE *in = open_if_text(path);
	struct error cause;
	char *bytes;
	size_t size;
	int err;

	if (in) {
		err = folded_read(in, profile, &cause);
		fclose(in);
	} else {
		err = file_read(path, GZIP_MAX_BYTES, &bytes, &size, error);
		if (err)
			return err;
		if (!size && !may_be_empty(path)) {
			free(bytes);
			return error_set(error, EINVAL, "%s is empty", path);
		}
		err = parse(bytes, size, profile, &cause);
	}
	return err ? error_set(error, -err, "%s: %s", path, cause.text) : 0;
}

bool input_has_ending(const char *path)
{
	static const char *const endings[] = { ".pb.gz",     ".pb",	   ".pprof",
					       ".pprof.gz",  ".prof",	   ".folded",
					       ".folded.gz", ".collapsed", ".collapsed.gz" };

	for (size_t i = 0; i < ARRAY_COUNT(endings); i++)
		if (text_has_ending(path, endings[i]))
			return true;
	return false;
}
