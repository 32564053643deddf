#include "formats/perf/line.h"

#include "formats/text_lines.h"

#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"

enum {
	MOST_WORDS = 16, /* up to the event */
};

static bool is_made_of(struct perf_word word, const char *letters)
{
	return word.size && strspn(word.at, letters) >= word.size;
}

static bool is(struct perf_word word, const char *text)
{
	return word.size == strlen(text) && memcmp(word.at, text, word.size) == 0;
}

static bool ends_in_colon(struct perf_word word)
{
	return word.size > 1 && word.at[word.size - 1] == ':';
}

static bool is_time(struct perf_word word)
{
	size_t whole = strspn(word.at, DIGITS);

	return ends_in_colon(word) && whole && whole <= 10 && word.at[whole] == '.' &&
	       whole + strspn(word.at + whole + 1, DIGITS) + 2 == word.size;
}

static bool is_cpu(struct perf_word word)
{
	return word.at[0] == '[' && is_made_of(word, "[]-" DIGITS);
}

/* From "cycles:ppp:", "cpu_core/cycles/P:" or "sched:sched_switch:". */
static void copy_event(struct perf_word word, char *event, size_t size)
{
	const char *start = word.at, *end = word.at + word.size - 1;
	const char *slash = memchr(start, '/', word.size),
		   *colon = memrchr(start, ':', word.size - 1);

	if (slash && strncmp(start, "cpu", strlen("cpu")) == 0) {
		start = strncmp(start, "cpu-", strlen("cpu-")) == 0 ? start : slash + 1;
		end = start + strcspn(start, "/,:");
	} else if (slash) {
		end = slash;
	} else if (colon && colon + 1 + strspn(colon + 1, "ukhIGHpPSDWebR") == end) {
		end = colon;
	}
	snprintf(event, size, "%.*s", (int)(end - start), start);
}

static size_t split(const char *text, struct perf_word words[MOST_WORDS + 2])
{
	size_t count = 0;

	for (; count < MOST_WORDS && *text; count++) {
		words[count] = (struct perf_word){ text, strcspn(text, " \t") };
		text += words[count].size;
		text += strspn(text, " \t");
	}
	words[count] = words[count + 1] = (struct perf_word){ text, 0 };
	return count;
}

static bool ends_event(const struct perf_word *word)
{
	return ends_in_colon(*word) && is_made_of(word[-1], "[]-/" DIGITS);
}

static bool ends_time(const struct perf_word *word)
{
	return is_time(*word);
}

/* The first word that fits, from `first` on, or `count`. One that could be a part of the command
 * gives way to a later one that follows a number, as the true one does. */
static size_t find_word(const struct perf_word *words, size_t first, size_t count,
			bool (*fits)(const struct perf_word *word))
{
	size_t found = count;

	for (size_t i = first; i < count; i++) {
		if (fits(&words[i]) && (found == count || is_made_of(words[i - 1], "[]-/" DIGITS)))
			found = i;
		if (found < count &&
		    words[found].at + words[found].size > words->at + PERF_COMMAND_BYTES)
			break;
		/* After the true one come only a period and the event. */
		if (found < i && ends_in_colon(words[i]) &&
		    words[i].at > words->at + PERF_COMMAND_BYTES)
			break;
	}
	return found;
}

/* A command may hold any text, so the time or the event is found first. */
bool perf_line_parse_sample(const char *text, struct perf_sample_line *line)
{
	struct perf_word words[MOST_WORDS + 2];
	size_t count = split(text, words), before = find_word(words, 0, count, ends_time), after;

	*line = (struct perf_sample_line){ .command.at = text, .has_time = before < count };
	if (line->has_time) {
		line->seconds = strtod(words[before].at, NULL);
		after = before + 1;
	} else {
		before = find_word(words, 2, count, ends_event);
		if (before >= count)
			return false;
		before -= before > 2 && is_made_of(words[before - 1], DIGITS) &&
			  is_made_of(words[before - 2], "[]-/" DIGITS);
		after = before;
	}
	if (is_made_of(words[after], DIGITS) &&
	    (ends_in_colon(words[after + 1]) || after + 1 == count))
		line->period = strtoll(words[after++].at, NULL, 10);
	if (ends_in_colon(words[after]))
		copy_event(words[after++], line->event, sizeof(line->event));
	line->rest = words[after].at;
	line->is_record = strncmp(*line->event ? line->event : line->rest, PERF_RECORD,
				  strlen(PERF_RECORD)) == 0;
	before -= before > 0 && is_cpu(words[before - 1]);
	before -= before > 0 && is_made_of(words[before - 1], "-/" DIGITS);
	if (before > 0)
		line->command.size = (size_t)(words[before - 1].at - text) + words[before - 1].size;
	return true;
}

/* Where " (FILE)" opens, or NULL. Both the symbol and the file may hold brackets. */
static const char *find_file(const char *start, const char *end)
{
	size_t open = 0;

	for (const char *at = end - 1; at > start && end[-1] == ')'; at--) {
		open += *at == ')';
		if (*at == '(' && --open == 0)
			return at[-1] == ' ' ? at : NULL;
	}
	return NULL;
}

bool perf_line_parse_frame(const char *text, struct perf_frame_line *frame)
{
	uint64_t address;

	if (!text_take_hex(&text, &address) || (*text && *text != ' '))
		return false;

	const char *end = text + strlen(text), *file = find_file(text, end);

	*frame = (struct perf_frame_line){ 0 };
	if (file) {
		frame->file = (struct perf_word){ file + 1, (size_t)(end - file) - 2 };
		end = file - 1;
	}
	while (text < end && *text == ' ')
		text++;

	const char *offset = memrchr(text, '+', (size_t)(end - text));

	if (offset && strncmp(offset, "+0x", strlen("+0x")) == 0)
		end = offset;
	frame->symbol = (struct perf_word){ text, (size_t)(end - text) };
	frame->is_inlined = is(frame->file, "inlined");
	frame->symbol.size *= !is(frame->symbol, "[unknown]");
	frame->file.size *= !is(frame->file, "[unknown]");
	return true;
}
