#include "formats/output.h"

#include "formats/folded/folded.h"
#include "formats/jfr/jfr.h"
#include "formats/page/html.h"
#include "platform/base/array.h"
#include "platform/base/text.h"
#include "platform/os/file.h"
#include "pprof/codec.h"

#include <errno.h>
#include <string.h>

static const struct ending {
	const char *text;
	enum output_format format;
} endings[] = {
	{ ".pb.gz", OUTPUT_PPROF },	 { ".pprof", OUTPUT_PPROF }, { ".folded", OUTPUT_FOLDED },
	{ ".collapsed", OUTPUT_FOLDED }, { ".html", OUTPUT_HTML },   { ".jfr", OUTPUT_JFR },
};

int output_format_of(const char *path, enum output_format *format, struct error *error)
{
	for (size_t i = 0; i < ARRAY_COUNT(endings); i++) {
		if (text_has_ending(path, endings[i].text)) {
			*format = endings[i].format;
			return 0;
		}
	}
	return error_set(
		error, EINVAL,
		"cannot tell the format of %s: end it in .jfr, .pb.gz, .pprof, .folded or .html",
		path);
}

int output_write(const struct profile *profile, enum output_format format,
		 const struct output_style *style, struct writer *out, struct error *error)
{
	bool threads = style && style->threads;

	if (format == OUTPUT_PPROF)
		return pprof_write(profile, out, true, error);
	if (format == OUTPUT_JFR)
		return jfr_write(&profile, 1, out, error);

	int err = format == OUTPUT_HTML
			  ? -html_write(profile, style ?: &(struct output_style){ 0 }, out)
			  : -folded_write(profile, threads, out);

	err = err ?: -out->err;
	return err ? error_set(error, err, "%s", strerror(err)) : 0;
}

static int finish(struct file_draft *draft, int err, const struct error *cause, struct error *error)
{
	if (!err)
		return file_commit(draft, error);
	file_discard(draft);
	return error_set(error, -err, "cannot write %s: %s", draft->path, cause->text);
}

int output_save_as(const struct profile *profile, const char *path, enum output_format format,
		   const struct output_style *style, struct error *error)
{
	struct file_draft draft;
	struct error cause;

	return file_begin(&draft, path, error)
		       ?: finish(&draft, output_write(profile, format, style, &draft.out, &cause),
				 &cause, error);
}

int output_save(const struct profile *profile, const char *path, const struct output_style *style,
		struct error *error)
{
	enum output_format format;

	return output_format_of(path, &format, error)
		       ?: output_save_as(profile, path, format, style, error);
}

bool output_holds_together(const char *path, unsigned events)
{
	return text_has_ending(path, ".jfr") && jfr_holds_together(events);
}

int output_save_together(const struct bundle *bundle, const char *path, struct error *error)
{
	struct file_draft draft;
	struct error cause;

	return file_begin(&draft, path, error)
		       ?: finish(&draft,
				 jfr_write((const struct profile *const *)bundle->profiles,
					   EVENT_COUNT, &draft.out, &cause),
				 &cause, error);
}
