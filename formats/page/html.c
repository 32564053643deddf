/* Writes the page's markup and code around its data, within the limit on its size. */
#include "formats/page/html.h"

#include "formats/blame.h"
#include "formats/describe.h"
#include "formats/page/data.h"
#include "platform/base/base64.h"
#include "platform/base/text.h"
#include "pprof/gzip.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#define EMBED(name, includes)                                                                      \
	extern const char(name)[] __attribute__((visibility("hidden")));                           \
	__asm__(".pushsection .rodata\n" #name ":\n" includes ".byte 0\n.popsection")
#define PAGE_FILE(name) ".incbin \"formats/page/web/" name "\"\n"

EMBED(page_style, PAGE_FILE("page.css"));
EMBED(page_body, PAGE_FILE("body.html"));
/* clang-format off */
EMBED(page_script,
      PAGE_FILE("format.js") PAGE_FILE("pattern.js") PAGE_FILE("data.js") PAGE_FILE("choice.js")
      PAGE_FILE("tree.js") PAGE_FILE("ranking.js") PAGE_FILE("colours.js") PAGE_FILE("graph.js")
      PAGE_FILE("table.js") PAGE_FILE("panels.js") PAGE_FILE("tooltip.js") PAGE_FILE("heat.js")
      PAGE_FILE("pauses.js") PAGE_FILE("timeline.js") PAGE_FILE("spans.js") PAGE_FILE("download.js")
      PAGE_FILE("source.js") PAGE_FILE("overview.js") PAGE_FILE("live.js")
      PAGE_FILE("view.js") PAGE_FILE("keys.js") PAGE_FILE("app.js"));
/* clang-format on */

enum {
	MAX_SHORT_TEXT = 1024,
	MAX_DEADLOCKS = 16,
};

/* Cuts a title, comment or type short, since folding frames cannot make those smaller. A path need
 * not be UTF-8, and a cut may split a character. */
static void print_short(struct writer *out, const char *text)
{
	char repaired[3 * MAX_SHORT_TEXT + 1];

	repaired[text_repair(repaired, text, strnlen(text, MAX_SHORT_TEXT))] = '\0';
	text_put_json(out, repaired);
}

static void print_side(const struct diff *sides, size_t side, struct writer *out)
{
	const struct profile *profile = sides->profiles[side];

	writer_text(out, "{\"title\":");
	print_short(out, sides->titles[side] ?: "");
	writer_printf(out, ",\"time\":%" PRId64 ",\"duration\":%" PRId64 ",\"comments\":[",
		      profile->info.time_ns, profile->info.duration_ns);
	for (size_t i = 0; i < profile->comment_count; i++) {
		writer_text(out, i ? "," : "");
		print_short(out, profile_text(profile, profile->comments[i]));
	}
	writer_printf(out, "],\"period\":%" PRId64 ",\"periodType\":[", profile->info.period);
	print_short(out, profile_text(profile, profile->period_type.name));
	writer_byte(out, ',');
	print_short(out, profile_text(profile, profile->period_type.unit));
	writer_text(out, "],\"periods\":[");
	for (size_t type = 0; type < profile->type_count; type++)
		writer_printf(out, "%s%" PRId64, type ? "," : "", describe_period(profile, type));
	writer_text(out, "],\"stackWeights\":[");
	/* As whole numbers: the host's locale may have a decimal comma. */
	for (size_t type = 0; type < profile->type_count; type++)
		writer_printf(out, "%s%.0fe-3", type ? "," : "",
			      1e3 * (diff_side_count(sides) > 1
					     ? sides->stack_weights[side][type]
					     : describe_stack_weight(profile, type)));
	writer_text(out, "]}");
}

static void print_types(const struct profile *profile, struct writer *out)
{
	writer_printf(out, "\"mainType\":%zu,\"types\":[", profile->main_type);
	for (size_t i = 0; i < profile->type_count; i++) {
		writer_text(out, i ? ",[" : "[");
		print_short(out, profile_text(profile, profile->types[i].name));
		writer_byte(out, ',');
		print_short(out, profile_text(profile, profile->types[i].unit));
		writer_printf(out, ",%d]", profile_type_is_level(profile, i));
	}
	writer_byte(out, ']');
}

static void print_events(const struct profile *profile, unsigned live_events, struct writer *out)
{
	writer_text(out, "\"events\":[");
	for (enum event event = 0; event < EVENT_COUNT; event++)
		writer_printf(out,
			      "%s{\"name\":\"%s\",\"isShown\":%d,\"isLive\":%d,\"needsJvm\":%d,"
			      "\"hasClass\":%d}",
			      event ? "," : "", event_name(event),
			      profile_is_of_event(profile, event),
			      (live_events & EVENT_BIT(event)) != 0,
			      event_table[event].first_jdk > 0, event_table[event].has_class_leaf);
	writer_byte(out, ']');
}

static void print_deadlocks(const struct diff *sides, struct writer *out)
{
	struct intern texts = { 0 };

	blame_find_deadlocks(sides->profiles[diff_side_count(sides) - 1], &texts);
	writer_text(out, "\"deadlocks\":[");
	for (uint32_t id = 1; id <= texts.count && id <= MAX_DEADLOCKS; id++) {
		writer_text(out, id > 1 ? "," : "");
		print_short(out, intern_key(&texts, id));
	}
	writer_text(out, "],");
	intern_clear(&texts);
}

static size_t limit_of(const struct output_style *style)
{
	return style->server == SERVER_LIVE ? HTML_MAX_LIVE_BYTES : HTML_MAX_BYTES;
}

/* `sides` are as they were given, and the content's may have been blamed since. */
static void print_tables(const struct page_content *content, const struct diff *sides,
			 const struct output_style *style, struct writer *out)
{
	static const char *const servers[] = { "", "live", "view", "view at first" };
	const struct profile *first = sides->profiles[0];

	writer_printf(out,
		      "{\"sigmas\":%d,\"step\":%" PRId64 ",\"resolution\":%" PRIu32
		      ",\"limit\":%zu,"
		      "\"lost\":{\"callerLines\":%d,\"frames\":%d,\"labels\":%d,\"threads\":%d},"
		      "\"scaledTo\":",
		      DIFF_SIGMAS, content->step_ms, first->times.resolution_ms, limit_of(style),
		      content->tree.lacks_caller_lines, content->tree.is_folded,
		      content->labels.is_cut, content->pools);
	text_put_json(out, sides->scaled_to ?: "");
	writer_printf(out, ",\"scale\":%.15g,", sides->scales[first->main_type]);
	writer_printf(out, "\"isBlamed\":%d,", profile_comment_of(first, BLAME_COMMENT) != NULL);
	print_deadlocks(sides, out);
	print_types(first, out);
	writer_byte(out, ',');
	print_events(first, style->live_events, out);
	writer_printf(out, ",\"server\":\"%s\"", servers[style->server]);
	writer_text(out, ",\"sides\":[");
	for (size_t side = 0; side < diff_side_count(sides); side++) {
		writer_text(out, side ? "," : "");
		print_side(sides, side, out);
	}
	writer_text(out, "]}");
}

/* The page opens with the profile whose elements have ids. */
static bool print_data(const struct page_content *content, const struct diff *sides,
		       const struct output_style *style, bool is_first, struct writer *out)
{
	struct base64 text;

	writer_printf(out, "<script%s class=\"samples\" type=\"text/plain\">",
		      is_first ? " id=\"samples\"" : "");

	struct writer stream = gzip_open(base64_open(&text, out));
	bool done = page_data_write(content, &stream);

	done &= gzip_close(&stream) == 0;
	done &= writer_close(&text.in) == 0;
	writer_printf(out, "</script>\n<script%s class=\"tables\" type=\"application/json\">",
		      is_first ? " id=\"tables\"" : "");
	print_tables(content, sides, style, out);
	writer_text(out, "</script>\n");
	return done && !out->err;
}

/* The page's switch cuts off what blame adds. The caller frees the copies. */
static struct diff blame_sides(const struct diff *sides, struct profile *copies[DIFF_SIDES])
{
	struct diff blamed = *sides;

	for (size_t side = 0; side < diff_side_count(sides); side++) {
		const struct profile *profile = sides->profiles[side];

		if (!profile_is_of_event(profile, EVENT_WALL) ||
		    profile_comment_of(profile, BLAME_COMMENT))
			return *sides;
		copies[side] = profile_copy_part(profile, &(struct profile_part){ 0 });
		if (!copies[side] || !blame_apply(copies[side]))
			return *sides;
		blamed.profiles[side] = copies[side];
	}
	return blamed;
}

/* Leaves at most `limit` bytes in `page`. */
static bool fit_data(const struct diff *sides, const struct output_style *style, bool is_first,
		     size_t limit, struct writer *page)
{
	struct profile *copies[DIFF_SIDES] = { NULL };
	struct diff blamed = blame_sides(sides, copies);
	struct page_content content = { .sides = &blamed,
					.tree.frames = { .detail = FRAMES_BY_LINE,
							 .threads = style->threads,
							 .stable_names =
								 diff_side_count(sides) > 1 } };
	size_t aim = limit;
	bool done;

	/* Only compressing the page tells how large it is. Each try aims lower by a wider margin.
	 */
	for (double margin = 0.9;; margin *= margin) {
		done = page_content_choose(&content, aim);
		/* A stack that was folded could not be cut again. */
		if (done && content.tree.is_folded &&
		    content.sides->profiles[0] != sides->profiles[0]) {
			content.sides = sides;
			done = page_content_choose(&content, aim);
		}
		done = done && print_data(&content, sides, style, is_first, writer_rewind(page));
		if (!done || page->size <= limit || aim == 0)
			break;
		aim = (size_t)((double)aim * margin * (double)limit / (double)page->size);
	}
	page_content_clear(&content);
	for (size_t side = 0; side < DIFF_SIDES; side++)
		profile_free(copies[side]);
	return done;
}

static size_t memory_of(const struct diff *sides)
{
	return profile_memory(sides->profiles[0]);
}

/* The small go first, so that the large get the room that those leave. */
static bool fit_all(const struct diff *all, size_t count, const struct output_style *style,
		    size_t room, struct writer *parts)
{
	for (size_t left = count; left; left--) {
		size_t next = count;

		for (size_t i = 0; i < count; i++)
			if (!parts[i].size &&
			    (next == count || memory_of(&all[i]) < memory_of(&all[next])))
				next = i;
		if (!fit_data(&all[next], style, next == 0, room / left, &parts[next]))
			return false;
		room -= MIN(room, parts[next].size);
	}
	return true;
}

static int write_page(const struct diff *all, size_t count, const struct output_style *style,
		      struct writer *out)
{
	struct writer head = { 0 }, tail = { 0 }, parts[EVENT_COUNT] = { 0 };

	writer_printf(&head,
		      "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
		      "<style>\n%s</style>\n%s",
		      page_style, page_body);
	writer_printf(&tail,
		      "<script id=\"excerpts\" type=\"application/json\">%s</script>\n"
		      "<script>\n\"use strict\";\n%s</script>\n</html>\n",
		      style->excerpts ?: "[]", page_script);

	bool done = !head.err && !tail.err &&
		    fit_all(all, count, style, limit_of(style) - head.size - tail.size, parts);

	writer_put(out, head.bytes, done ? head.size : 0);
	for (size_t i = 0; i < count; i++) {
		writer_put(out, parts[i].bytes, done ? parts[i].size : 0);
		writer_close(&parts[i]);
	}
	writer_put(out, tail.bytes, done ? tail.size : 0);
	writer_close(&head);
	writer_close(&tail);
	return done ? 0 : -ENOMEM;
}

int html_write(const struct profile *profile, const struct output_style *style, struct writer *out)
{
	return write_page(&(struct diff){ .profiles = { profile }, .titles = { style->title } }, 1,
			  style, out);
}

int html_write_events(const struct bundle *bundle, enum event first,
		      const struct output_style *style, struct writer *out)
{
	struct diff all[EVENT_COUNT];
	size_t count = 0;

	for (size_t i = 0; i < EVENT_COUNT; i++) {
		const struct profile *profile = bundle->profiles[(first + i) % EVENT_COUNT];

		if (profile)
			all[count++] = (struct diff){ .profiles = { profile },
						      .titles = { style->title } };
	}
	return write_page(all, count, style, out);
}

int html_write_diff(const struct diff *diff, const struct output_style *style, struct writer *out)
{
	return write_page(diff, 1, style, out);
}
