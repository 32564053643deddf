#include "report/output.h"

#include "base/array.h"
#include "base/file.h"
#include "pprof/codec.h"
#include "report/folded.h"

#include <errno.h>
#include <string.h>

static const struct ending {
	const char *text;
	enum output_format format;
} endings[] = {
	{ ".pb.gz", OUTPUT_PPROF },	 { ".pprof", OUTPUT_PPROF }, { ".folded", OUTPUT_FOLDED },
	{ ".collapsed", OUTPUT_FOLDED }, { ".html", OUTPUT_HTML },
};

int output_format_of(const char *path, enum output_format *format, struct error *error)
{
	size_t length = strlen(path);

	for (size_t i = 0; i < ARRAY_COUNT(endings); i++) {
		size_t size = strlen(endings[i].text);

		if (length >= size && strcasecmp(path + length - size, endings[i].text) == 0) {
			*format = endings[i].format;
			return 0;
		}
	}
	return error_set(error, EINVAL,
			 "cannot tell the format of %s: end it in .pb.gz, .pprof, .folded or .html",
			 path);
}

int output_write(const struct profile *profile, enum output_format format,
		 const struct output_style *style, FILE *out, struct error *error)
{
	bool threads = style && style->threads;

	if (format == OUTPUT_PPROF)
		return pprof_write(profile, out, true, error);
	if (format == OUTPUT_HTML)
		return error_set(error, ENOTSUP, "this build cannot write HTML");

	int err = -folded_write(profile, threads, out);

	if (!err && ferror(out))
		err = errno ?: EIO;
	return err ? error_set(error, err, "%s", strerror(err)) : 0;
}

int output_save(const struct profile *profile, const char *path, const struct output_style *style,
		struct error *error)
{
	enum output_format format;
	struct file_draft draft;
	struct error cause;
	int err = output_format_of(path, &format, error) ?: file_begin(&draft, path, error);

	if (err)
		return err;
	err = output_write(profile, format, style, draft.stream, &cause);
	if (!err)
		return file_commit(&draft, error);
	file_discard(&draft);
	return error_set(error, -err, "cannot write %s: %s", path, cause.text);
}
