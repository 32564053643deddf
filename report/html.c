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
	FILE *out;
};

/* Escapes "<" too, so that no text can end the script element. */
static void print_string(FILE *out, const char *text)
{
	fputc('"', out);
	for (const unsigned char *at = (const unsigned char *)text; *at; at++)
		if (*at < ' ' || *at == '"' || *at == '\\' || *at == '<')
			fprintf(out, "\\u%04x", *at);
		else
			putc_unlocked(*at, out);
	fputc('"', out);
}

static void print_pair(FILE *out, bool first, const char *left, const char *right)
{
	fputs(first ? "[" : ",[", out);
	print_string(out, left);
	fputc(',', out);
	print_string(out, right);
	fputc(']', out);
}

/* Not printf's %g, whose decimal point is that of the host's locale. */
static void print_real(FILE *out, double value)
{
	int exponent = 0;

	for (; value > 0 && value < 1e17; exponent--)
		value *= 10;
	fprintf(out, "%.0fe%d", value, exponent);
}

static uint64_t zigzag(int64_t value)
{
	return (uint64_t)value << 1 ^ (uint64_t)(value >> 63);
}

static bool write_samples(struct page *page, const struct profile *profile, FILE *stream)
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
			at = varint_put(at, zigzag(profile_values_of(profile, sample)[type]));
		at = varint_put(at, depth);
		page->frames_written += depth;
		while (depth--)
			at = varint_put(at, page->frames.stack[depth]);
		fwrite(bytes, 1, (size_t)(at - bytes), stream);
	}
	free(bytes);
	return done;
}

static bool print_samples(struct page *page)
{
	FILE *text = base64_open(page->out), *stream = text ? gzip_open(text) : NULL;
	bool done = stream;

	for (size_t side = 0; done && side < page->side_count; side++)
		done = write_samples(page, page->sides->profiles[side], stream);
	if (stream)
		fclose(stream);
	if (text)
		fclose(text);
	return done;
}

static void print_label_sets(const struct profile *profile, FILE *out)
{
	fputs("[[]", out);
	for (uint32_t set = 1; set <= profile->label_sets.count; set++) {
		size_t count;
		const struct profile_label *labels = profile_label_set(profile, set, &count);

		fputs(",[", out);
		for (size_t i = 0; i < count; i++)
			print_pair(out, i == 0, profile_text(profile, labels[i].key),
				   profile_label_text(profile, &labels[i]));
		fputc(']', out);
	}
	fputc(']', out);
}

/* A path need not be UTF-8. */
static void print_title(const char *title, FILE *out)
{
	char repaired[3 * 256 + 1];

	repaired[text_repair(repaired, title, strnlen(title, 256))] = '\0';
	print_string(out, repaired);
}

static void print_side(const struct page *page, size_t side)
{
	const struct profile *profile = page->sides->profiles[side];
	FILE *out = page->out;

	fputs(side ? ",{\"title\":" : "{\"title\":", out);
	print_title(page->sides->titles[side] ?: "", out);
	fprintf(out, ",\"samples\":%" PRIu32 ",\"time\":%" PRId64 ",\"duration\":%" PRId64,
		profile->samples.count, profile->info.time_ns, profile->info.duration_ns);
	fputs(",\"comments\":[", out);
	for (size_t i = 0; i < profile->comment_count; i++) {
		fputs(i ? "," : "", out);
		print_string(out, profile_text(profile, profile->comments[i]));
	}
	fputs("],\"types\":[", out);
	for (size_t type = 0; type < profile->type_count; type++) {
		fputs(type ? ",{\"scale\":" : "{\"scale\":", out);
		print_real(out, side + 1 < page->side_count ? page->sides->scales[type] : 1);
		fputs(",\"sampleWeight\":", out);
		print_real(out, describe_sample_weight(profile, type));
		fputc('}', out);
	}
	fputs("],\"labelSets\":", out);
	print_label_sets(profile, out);
	fputc('}', out);
}

static void print_tables(const struct page *page)
{
	const struct profile *profile = page->sides->profiles[0];
	const struct frames *frames = &page->frames;
	FILE *out = page->out;

	fprintf(out, "{\"mainType\":%zu,\"stackFrames\":%" PRIu64 ",\"sigmas\":%d,\"scaledTo\":",
		profile->main_type, page->frames_written, DIFF_SIGMAS);
	print_string(out, page->sides->scaled_to ?: "");
	fputs(",\"types\":[", out);
	for (size_t i = 0; i < profile->type_count; i++)
		print_pair(out, i == 0, profile_text(profile, profile->types[i].name),
			   profile_text(profile, profile->types[i].unit));
	fputs("],\"sides\":[", out);
	for (size_t side = 0; side < page->side_count; side++)
		print_side(page, side);
	fputs("],\n\"texts\":[\"\"", out);
	for (uint32_t id = 1; id <= frames->texts.count; id++) {
		fputc(',', out);
		print_string(out, frames_text(frames, id));
	}
	fputs("],\n\"frames\":[0,0,0,0", out);
	for (uint32_t id = 1; id <= frames->table.count; id++) {
		const struct report_frame *frame = intern_key(&frames->table, id);

		fprintf(out, ",%" PRIu32 ",%" PRIu32 ",%" PRId32 ",%" PRIu32, frame->name,
			frame->file, frame->line, frame->kind);
	}
	fputs("]}", out);
}

static int write_page(const struct diff *sides, size_t side_count, bool threads, FILE *out)
{
	struct page page = {
		.sides = sides,
		.side_count = side_count,
		.frames = { .detail = FRAMES_BY_LINE,
			    .threads = threads,
			    .stable_names = side_count > 1 },
		.out = out,
	};

	fprintf(out,
		"<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
		"<style>\n%s</style>\n%s<script id=\"samples\" type=\"text/plain\">",
		page_style, page_body);

	bool done = print_samples(&page);

	fputs("</script>\n<script id=\"tables\" type=\"application/json\">", out);
	print_tables(&page);
	fprintf(out, "</script>\n<script>\n\"use strict\";\n%s</script>\n</html>\n", page_script);
	frames_clear(&page.frames);
	return done ? 0 : -ENOMEM;
}

int html_write(const struct profile *profile, const char *title, bool threads, FILE *out)
{
	return write_page(&(struct diff){ .profiles = { profile }, .titles = { title } }, 1,
			  threads, out);
}

int html_write_diff(const struct diff *diff, bool threads, FILE *out)
{
	return write_page(diff, RANKING_SIDES, threads, out);
}
