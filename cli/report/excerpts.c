#include "cli/report/excerpts.h"

#include "formats/frames.h"
#include "platform/base/array.h"
#include "platform/base/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* A function is hot if it is in this share of any sample type. */
#define LEAST_SHARE 0.002

enum {
	MAX_BYTES = 1 << 20, /* of all excerpts; the hottest come first */
	MAX_LINES = 1000,    /* of one */
	MAX_LINE_BYTES = 400,
	REACH = 80, /* how many lines a function's head and end may be from its samples */
};

struct function {
	uint32_t name, file;
	int32_t first, last; /* of the lines that have samples */
	double share;
	/* Of the profile that is being added. */
	uint32_t last_sample;
	double sums[EVENT_MAX_TYPES];
};

struct finder {
	struct frames frames;
	struct intern keys;
	struct function *functions; /* by key - 1 */
	size_t capacity;
};

static bool add_frame(struct finder *finder, const struct report_frame *frame, uint32_t sample)
{
	const struct profile *profile = finder->frames.profile;
	uint32_t key[] = { frame->name, frame->file }, known = finder->keys.count;

	if (!array_reserve(finder->functions, finder->capacity, (size_t)known + 1))
		return false;
	finder->functions[known] = (struct function){
		.name = frame->name, .file = frame->file, .first = frame->line, .last = frame->line
	};

	uint32_t id = intern_add(&finder->keys, key, sizeof(key));

	if (!id)
		return false;

	struct function *function = &finder->functions[id - 1];

	function->first = MIN(function->first, frame->line);
	function->last = MAX(function->last, frame->line);
	for (size_t type = 0;
	     function->last_sample != sample && type < MIN(profile->type_count, EVENT_MAX_TYPES);
	     type++)
		function->sums[type] += (double)llabs(profile_values_of(profile, sample)[type]);
	function->last_sample = sample;
	return true;
}

static bool add_profile(struct finder *finder, const struct profile *profile)
{
	struct frames *frames = &finder->frames;
	bool is_whole = frames_use(frames, profile);

	for (uint32_t sample = 1; is_whole && sample <= profile->samples.count; sample++) {
		size_t depth = frames_expand(frames, sample);

		for (is_whole = depth; is_whole && depth--;) {
			const struct report_frame *frame = frames_at(frames, frames->stack[depth]);

			is_whole = !frame->file || frame->line <= 0 ||
				   add_frame(finder, frame, sample);
		}
	}
	for (uint32_t i = 0; i < finder->keys.count; i++) {
		struct function *function = &finder->functions[i];

		for (size_t type = 0; type < EVENT_MAX_TYPES; type++)
			if (function->sums[type] > 0)
				function->share = MAX(function->share,
						      function->sums[type] /
							      (double)profile->magnitudes[type]);
		memset(function->sums, 0, sizeof(function->sums));
		function->last_sample = 0;
	}
	return is_whole;
}

/* A text, cut into lines in place. They count from 1. */
struct lines {
	char **starts;
	size_t count, capacity;
};

static bool cut_lines(char *text, struct lines *lines)
{
	text += strncmp(text, TEXT_BYTE_ORDER_MARK, 3) == 0 ? 3 : 0;
	for (lines->count = 0; *text;) {
		size_t size = strcspn(text, "\r\n");
		char *next =
			text + size + (text[size] != '\0') + (strncmp(text + size, "\r\n", 2) == 0);

		if (!array_reserve(lines->starts, lines->capacity, lines->count + 2))
			return false;
		text[MIN(size, MAX_LINE_BYTES)] = '\0';
		lines->starts[++lines->count] = text;
		text = next;
	}
	return true;
}

static bool is_in_name(char letter)
{
	return isalnum((unsigned char)letter) || letter == '_' || (unsigned char)letter > INT8_MAX;
}

/* The word that the source declares it by: serve for Shop.serve, and Shop for Shop.<init>. */
static void find_word(const char *name, const char **word, size_t *size)
{
	const char *end = name + strcspn(name, "<(");

	while (end > name && !is_in_name(end[-1]))
		end--;
	for (*word = end; *word > name && is_in_name((*word)[-1]);)
		--*word;
	*size = (size_t)(end - *word);
}

/* A call is inside another expression, or ends its statement. */
static bool declares(const char *line, const char *word, size_t size)
{
	for (const char *at = line; size && (at = memmem(at, strlen(at), word, size)); at++)
		if ((at == line || (!is_in_name(at[-1]) && at[-1] != '.')) &&
		    strchr("(<", at[size + strspn(at + size, " ")] ?: ' '))
			return strcspn(line, "(=") >= (size_t)(at - line) &&
			       at[strcspn(at, ";{")] != ';';
	return false;
}

/* From the function's head to its closing brace. Where those are not found, it keeps to the lines
 * that have samples, so that no other function's text gets into the page. */
static void widen(const struct lines *lines, const char *name, size_t *first, size_t *last)
{
	const char *word;
	size_t size, head = *first;
	long depth = 0;

	find_word(name, &word, &size);
	while (head && *first - head < REACH && !declares(lines->starts[head], word, size))
		head--;
	if (!head || *first - head == REACH)
		return;
	for (size_t line = head; line <= MIN(lines->count, *last + REACH); line++) {
		const char *text = lines->starts[line];

		for (const char *at = text; *at; at++)
			depth += (*at == '{') - (*at == '}');
		if (depth > 0 || !strchr(text, '}'))
			continue;
		if (line >= *last) {
			*first = head;
			*last = line;
		}
		return;
	}
}

static bool write_excerpt(const struct frames *frames, const struct function *function,
			  const struct lines *lines, struct writer *out)
{
	const char *name = frames_text(frames, function->name);
	size_t first = (size_t)function->first, last = (size_t)function->last;
	char repaired[3 * MAX_LINE_BYTES + 1];

	/* It is then the source of another version. */
	if (!lines->starts || last > lines->count)
		return false;
	widen(lines, name, &first, &last);
	writer_text(out, out->size > 1 ? ",{\"name\":" : "{\"name\":");
	text_put_json(out, name);
	writer_text(out, ",\"file\":");
	text_put_json(out, frames_text(frames, function->file));
	writer_printf(out, ",\"first\":%zu,\"lines\":[", first);
	for (size_t line = first; line <= last && line - first < MAX_LINES; line++) {
		repaired[text_repair(repaired, lines->starts[line], strlen(lines->starts[line]))] =
			'\0';
		writer_text(out, line > first ? "," : "");
		text_put_json(out, repaired);
	}
	writer_text(out, "]}");
	return true;
}

static int hottest_first(const void *left, const void *right)
{
	const struct function *a = left, *b = right;

	return (a->share < b->share) - (a->share > b->share)
		       ?: (a->name > b->name) - (a->name < b->name);
}

int excerpts_write(const struct source_files *sources, struct profile *const *profiles,
		   size_t count, struct writer *out)
{
	struct finder finder = { .frames.detail = FRAMES_BY_LINE };
	struct lines lines = { 0 };
	bool is_whole = true;
	int written = 0;

	for (size_t i = 0; is_whole && i < count; i++)
		is_whole = !profiles[i] || add_profile(&finder, profiles[i]);
	if (finder.keys.count)
		qsort(finder.functions, finder.keys.count, sizeof(*finder.functions),
		      hottest_first);
	writer_byte(writer_rewind(out), '[');
	for (uint32_t i = 0; is_whole && i < finder.keys.count && out->size < MAX_BYTES &&
			     finder.functions[i].share >= LEAST_SHARE;
	     i++) {
		const struct function *function = &finder.functions[i];
		char *text = source_files_read(sources, frames_text(&finder.frames, function->name),
					       frames_text(&finder.frames, function->file));

		is_whole = !text || cut_lines(text, &lines);
		written += text && is_whole && write_excerpt(&finder.frames, function, &lines, out);
		free(text);
	}
	writer_byte(out, ']');
	frames_clear(&finder.frames);
	intern_clear(&finder.keys);
	free(finder.functions);
	free(lines.starts);
	return is_whole && !out->err ? written : -ENOMEM;
}
