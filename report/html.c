/* Writes the page's markup and code, then the data that page/data.js describes and reads. */
#include "report/html.h"

#include "base/array.h"
#include "base/base64.h"
#include "base/text.h"
#include "pprof/gzip.h"
#include "report/describe.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define EMBED(name, includes)                                                                      \
	extern const char(name)[] __attribute__((visibility("hidden")));                           \
	__asm__(".pushsection .rodata\n" #name ":\n" includes ".byte 0\n.popsection")
#define PAGE_FILE(name) ".incbin \"report/page/" name "\"\n"

EMBED(page_style, PAGE_FILE("page.css"));
EMBED(page_body, PAGE_FILE("body.html"));
EMBED(page_script, PAGE_FILE("format.js") PAGE_FILE("data.js") PAGE_FILE("tree.js")
			   PAGE_FILE("colours.js") PAGE_FILE("graph.js") PAGE_FILE("table.js")
				   PAGE_FILE("panels.js") PAGE_FILE("app.js"));

struct page {
	const struct diff *sides; /* with no new side, unless the page is a diff */
	size_t side_count;
	struct frames frames;
	uint64_t frames_written;
	struct writer *out;
};

/* Escapes "<" too, so that no text can end the script element. */
static void print_string(struct writer *out, const char *text)
{
	writer_byte(out, '"');
	for (const unsigned char *at = (const unsigned char *)text; *at; at++)
		if (*at < ' ' || *at == '"' || *at == '\\' || *at == '<')
			writer_printf(out, "\\u%04x", *at);
		else
			writer_byte(out, *at);
	writer_byte(out, '"');
}

static void print_pair(struct writer *out, bool first, const char *left, const char *right)
{
	writer_text(out, first ? "[" : ",[");
	print_string(out, left);
	writer_byte(out, ',');
	print_string(out, right);
	writer_byte(out, ']');
}

/* Not printf's %g, whose decimal point is that of the host's locale. */
static void print_real(struct writer *out, double value)
{
	int exponent = 0;

	for (; value > 0 && value < 1e17; exponent--)
		value *= 10;
	writer_printf(out, "%.0fe%d", value, exponent);
}

static bool write_samples(struct page *page, const struct profile *profile, struct writer *stream)
{
	uint8_t *bytes = NULL;
	size_t capacity = 0;
	bool done = frames_use(&page->frames, profile);

	for (uint32_t sample = 1; done && sample <= profile->samples.count; sample++) {
		size_t depth = frames_expand(&page->frames, sample);

		done = depth &&
		       array_reserve(bytes, capacity,
				     (2 + profile->type_count + depth) * VARINT_MAX_BYTES) &&
		       bytes;
		if (!done)
			break;

		uint8_t *at = varint_put(bytes, profile_sample_at(profile, sample)->label_set);

		for (size_t type = 0; type < profile->type_count; type++)
			at = varint_put(at,
					varint_zigzag(profile_values_of(profile, sample)[type]));
		at = varint_put(at, depth);
		page->frames_written += depth;
		while (depth--)
			at = varint_put(at, page->frames.stack[depth]);
		writer_put(stream, bytes, (size_t)(at - bytes));
	}
	free(bytes);
	return done;
}

static bool print_samples(struct page *page)
{
	struct base64 text;
	struct writer stream = gzip_open(base64_open(&text, page->out));
	bool done = true;

	for (size_t side = 0; done && side < page->side_count; side++)
		done = write_samples(page, page->sides->profiles[side], &stream);
	done &= gzip_close(&stream) != -ENOMEM;
	return writer_close(&text.in) != -ENOMEM && done;
}

static void print_label_sets(const struct profile *profile, struct writer *out)
{
	writer_text(out, "[[]");
	for (uint32_t set = 1; set <= profile->label_sets.count; set++) {
		size_t count;
		const struct profile_label *labels = profile_label_set(profile, set, &count);

		writer_text(out, ",[");
		for (size_t i = 0; i < count; i++)
			print_pair(out, i == 0, profile_text(profile, labels[i].key),
				   profile_label_text(profile, &labels[i]));
		writer_byte(out, ']');
	}
	writer_byte(out, ']');
}

/* A path need not be UTF-8. */
static void print_title(const char *title, struct writer *out)
{
	char repaired[3 * 256 + 1];

	repaired[text_repair(repaired, title, strnlen(title, 256))] = '\0';
	print_string(out, repaired);
}

static void print_side(const struct page *page, size_t side)
{
	const struct profile *profile = page->sides->profiles[side];
	struct writer *out = page->out;

	writer_text(out, side ? ",{\"title\":" : "{\"title\":");
	print_title(page->sides->titles[side] ?: "", out);
	writer_printf(out, ",\"samples\":%" PRIu32 ",\"time\":%" PRId64 ",\"duration\":%" PRId64,
		      profile->samples.count, profile->info.time_ns, profile->info.duration_ns);
	writer_text(out, ",\"comments\":[");
	for (size_t i = 0; i < profile->comment_count; i++) {
		writer_text(out, i ? "," : "");
		print_string(out, profile_text(profile, profile->comments[i]));
	}
	writer_text(out, "],\"types\":[");
	for (size_t type = 0; type < profile->type_count; type++) {
		writer_text(out, type ? ",{\"scale\":" : "{\"scale\":");
		print_real(out, side + 1 < page->side_count ? page->sides->scales[type] : 1);
		writer_text(out, ",\"sampleWeight\":");
		print_real(out, describe_sample_weight(profile, type));
		writer_byte(out, '}');
	}
	writer_text(out, "],\"labelSets\":");
	print_label_sets(profile, out);
	writer_byte(out, '}');
}

static void print_tables(const struct page *page)
{
	const struct profile *profile = page->sides->profiles[0];
	const struct frames *frames = &page->frames;
	struct writer *out = page->out;

	writer_printf(out,
		      "{\"mainType\":%zu,\"stackFrames\":%" PRIu64 ",\"sigmas\":%d,\"scaledTo\":",
		      profile->main_type, page->frames_written, DIFF_SIGMAS);
	print_string(out, page->sides->scaled_to ?: "");
	writer_text(out, ",\"types\":[");
	for (size_t i = 0; i < profile->type_count; i++)
		print_pair(out, i == 0, profile_text(profile, profile->types[i].name),
			   profile_text(profile, profile->types[i].unit));
	writer_text(out, "],\"sides\":[");
	for (size_t side = 0; side < page->side_count; side++)
		print_side(page, side);
	writer_text(out, "],\n\"texts\":[\"\"");
	for (uint32_t id = 1; id <= frames->texts.count; id++) {
		writer_byte(out, ',');
		print_string(out, frames_text(frames, id));
	}
	writer_text(out, "],\n\"frames\":[0,0,0,0");
	for (uint32_t id = 1; id <= frames->table.count; id++) {
		const struct report_frame *frame = intern_key(&frames->table, id);

		writer_printf(out, ",%" PRIu32 ",%" PRIu32 ",%" PRId32 ",%" PRIu32, frame->name,
			      frame->file, frame->line, frame->kind);
	}
	writer_text(out, "]}");
}

static int write_page(const struct diff *sides, size_t side_count, bool threads, struct writer *out)
{
	struct page page = {
		.sides = sides,
		.side_count = side_count,
		.frames = { .detail = FRAMES_BY_LINE,
			    .threads = threads,
			    .stable_names = side_count > 1 },
		.out = out,
	};

	writer_printf(out,
		      "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
		      "<style>\n%s</style>\n%s<script id=\"samples\" type=\"text/plain\">",
		      page_style, page_body);

	bool done = print_samples(&page);

	writer_text(out, "</script>\n<script id=\"tables\" type=\"application/json\">");
	print_tables(&page);
	writer_printf(out, "</script>\n<script>\n\"use strict\";\n%s</script>\n</html>\n",
		      page_script);
	frames_clear(&page.frames);
	return done ? 0 : -ENOMEM;
}

int html_write(const struct profile *profile, const char *title, bool threads, struct writer *out)
{
	return write_page(&(struct diff){ .profiles = { profile }, .titles = { title } }, 1,
			  threads, out);
}

int html_write_diff(const struct diff *diff, bool threads, struct writer *out)
{
	return write_page(diff, RANKING_SIDES, threads, out);
}
