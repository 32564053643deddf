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

static int write_pprof(const struct profile *profile, const struct output_style *style,
		       struct writer *out, struct error *error)
{
	(void)style;
	return pprof_write(profile, out, true, error);
}

static int write_jfr(const struct profile *profile, const struct output_style *style,
		     struct writer *out, struct error *error)
{
	(void)style;
	return jfr_write(&profile, 1, out, error);
}

static int explain(int err, struct error *error)
{
	return err ? error_set(error, -err, "%s", strerror(-err)) : 0;
}

static int write_folded(const struct profile *profile, const struct output_style *style,
			struct writer *out, struct error *error)
{
	return explain(folded_write(profile, style->threads, out) ?: out->err, error);
}

static int write_html(const struct profile *profile, const struct output_style *style,
		      struct writer *out, struct error *error)
{
	return explain(html_write(profile, style, out) ?: out->err, error);
}

#define UNWRAP(...) __VA_ARGS__

static const struct format {
	const char *endings[OUTPUT_MAX_ENDINGS], *content_type;
	int (*write)(const struct profile *profile, const struct output_style *style,
		     struct writer *out, struct error *error);
} formats[] = {
#define FORMAT(id, name, endings, type, writer, reader) { { UNWRAP endings }, type, writer },
#include "formats/formats.def"
};

int output_format_of(const char *path, enum output_format *format, struct error *error)
{
	for (size_t row = 0; row < ARRAY_COUNT(formats); row++) {
		for (size_t i = 0; i < OUTPUT_MAX_ENDINGS && formats[row].endings[i]; i++) {
			if (text_has_ending(path, formats[row].endings[i])) {
				*format = (enum output_format)row;
				return 0;
			}
		}
	}
	return error_set(error, EINVAL, "cannot tell the format of %s: end it in " OUTPUT_ENDINGS,
			 path);
}

const char *output_content_type(enum output_format format)
{
	return formats[format].content_type;
}

int output_write(const struct profile *profile, enum output_format format,
		 const struct output_style *style, struct writer *out, struct error *error)
{
	return formats[format].write(profile, style ?: &(struct output_style){ 0 }, out, error);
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
	enum output_format format;
	struct error unused;

	return output_format_of(path, &format, &unused) == 0 && format == OUTPUT_JFR &&
	       jfr_holds_together(events);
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

int output_save_page(const struct bundle *bundle, enum event first, const char *path,
		     const struct output_style *style, struct error *error)
{
	struct file_draft draft;
	struct error cause;
	int err = file_begin(&draft, path, error);

	if (err)
		return err;
	err = html_write_events(bundle, first, style, &draft.out) ?: draft.out.err;
	return finish(&draft, explain(err, &cause), &cause, error);
}
