/* Profiles of heaps, contention, threads and goroutines as text: a header, a line for each stack,
 * and then a table. */
#include "formats/gperftools/legacy.h"

#include "formats/gperftools/address_stacks.h"

#include <errno.h>
#include <math.h>
#include <string.h>

enum {
	JAVA_HEAP_RATE = 512 << 10
};

struct parser {
	struct text_lines *lines;
	struct address_stacks stacks;
	struct profile *profile;
};

/* From "NAME = VALUE" lines. */
struct attributes {
	bool is_java;
	char resolution[32];
	int64_t cycles_per_second;
};

static bool starts_with(const char *line, const char *prefix)
{
	return strncmp(line, prefix, strlen(prefix)) == 0;
}

static bool starts_mappings(const char *line)
{
	return strstr(line, "--- Memory map: ---") || strstr(line, "MAPPED_LIBRARIES:");
}

/* Go names each address in a comment: "# 0x4a2f1b main.work+0x3b /src/main.go:12", with tabs. */
static void read_comment(struct parser *parser)
{
	char *rest = parser->lines->text + 1;
	const char *id = strtok_r(rest, "\t", &rest);
	char *function = strtok_r(NULL, "\t", &rest), *file = strtok_r(NULL, "\t", &rest);
	char *offset = function ? strrchr(function, '+') : NULL;
	char *colon = file ? strrchr(file, ':') : NULL;
	uint64_t address;
	int64_t line = 0;

	if (!offset || !colon || !text_take_hex(&id, &address))
		return;
	text_take_decimal(&(const char *){ colon + 1 }, &line);
	*offset = *colon = '\0';
	address_stacks_name(&parser->stacks, address, function, file, line);
}

/* Goes to the next line that is no comment. False at the end of the stacks. */
static bool next_entry(struct parser *parser)
{
	struct text_lines *lines = parser->lines;

	while (text_lines_next(lines) && lines->text[0] == '#')
		read_comment(parser);
	return lines->text && !starts_with(lines->text, "---") && !starts_mappings(lines->text);
}

static void read_mappings(struct parser *parser)
{
	while (parser->lines->text && !starts_mappings(parser->lines->text))
		text_lines_next(parser->lines);
	address_stacks_read_mappings(&parser->stacks, parser->lines);
}

/* Takes "@ ADDRESS...", which ends the line. A return address is just past its call. */
static struct address_sample *take_stack(struct parser *parser, const char *at, bool are_returns)
{
	struct address_sample *sample =
		text_take(&at, "@") ? address_stacks_begin(&parser->stacks) : NULL;

	for (uint64_t address; sample && text_take_hex(&at, &address);)
		address_stacks_push(&parser->stacks, address - are_returns);
	text_lines_check(parser->lines, parser->profile->out_of_memory ? -ENOMEM : 0);
	return *at ? NULL : sample;
}

static int64_t scaled(struct parser *parser, int64_t value, double scale)
{
	double product = (double)value * scale;

	if (scale == 1)
		return value;
	return text_lines_check(parser->lines, fabs(product) < 0x1p63 ? 0 : -EOVERFLOW)
		       ? 0
		       : (int64_t)product;
}

/* A block is sampled with the chance 1 - exp(-size / rate). `pair` is a count and its bytes. */
static void set_heap_values(struct parser *parser, struct address_sample *sample, size_t type,
			    const int64_t pair[2], int64_t rate)
{
	double size = pair[0] ? (double)pair[1] / (double)pair[0] : 0;
	double scale = rate <= 1 ? 1 : size == 0 ? 0 : 1 / (1 - exp(-size / (double)rate));

	sample->values[type] = scaled(parser, pair[0], scale);
	sample->values[type + 1] = scaled(parser, pair[1], scale);
	if (pair[0] > 0)
		sample->block_size = pair[1] / pair[0];
}

/* "COUNT: BYTES [COUNT: BYTES]": what is in use, and all that was allocated. */
static bool take_heap_counts(const char **at, int64_t counts[4])
{
	return text_take_decimal(at, &counts[0]) && text_take(at, ":") &&
	       text_take_decimal(at, &counts[1]) && text_take(at, "[") &&
	       text_take_decimal(at, &counts[2]) && text_take(at, ":") &&
	       text_take_decimal(at, &counts[3]) && text_take(at, "]");
}

static void set_period(struct parser *parser, const char *name, const char *unit, int64_t period)
{
	parser->profile->period_type.name = profile_string(parser->profile, name);
	parser->profile->period_type.unit = profile_string(parser->profile, unit);
	parser->profile->info.period = period;
}

/* From "heap_v2/524288" and the like. Go writes "heap", and twice its rate. */
static int64_t heap_rate(const char *kind)
{
	const char *slash = strchr(kind, '/');
	int64_t rate = 0;

	if (!slash || !text_take_decimal(&(const char *){ slash + 1 }, &rate) || rate < 1)
		return 1;
	return text_take(&kind, "heap/") ? rate / 2 : rate;
}

static void read_heap(struct parser *parser)
{
	const char *at = parser->lines->text;
	int64_t counts[4];

	if (!text_take(&at, "heap profile:") || !take_heap_counts(&at, counts) ||
	    !text_take(&at, "@")) {
		text_lines_refuse(parser->lines, "the header of a heap profile");
		return;
	}

	int64_t rate = heap_rate(at);
	bool has_allocated = text_take(&at, "heap") && ((counts[2] && counts[2] != counts[0]) ||
							(counts[3] && counts[3] != counts[1]));

	set_period(parser, "space", "bytes", rate);
	if (has_allocated) {
		address_stacks_add_type(&parser->stacks, "alloc_objects", "count");
		address_stacks_add_type(&parser->stacks, "alloc_space", "bytes");
	}
	address_stacks_add_type(&parser->stacks, has_allocated ? "inuse_objects" : "objects",
				"count");
	address_stacks_add_type(&parser->stacks, has_allocated ? "inuse_space" : "space", "bytes");
	while (next_entry(parser)) {
		at = parser->lines->text;

		struct address_sample *sample =
			take_heap_counts(&at, counts) ? take_stack(parser, at, true) : NULL;

		if (sample && has_allocated)
			set_heap_values(parser, sample, 0, counts + 2, rate);
		if (sample)
			set_heap_values(parser, sample, has_allocated ? 2 : 0, counts, rate);
		else
			text_lines_refuse(parser->lines,
					  "\"COUNT: BYTES [COUNT: BYTES] @ ADDRESSES\"");
	}
	read_mappings(parser);
}

/* Returns whether an entry follows them. */
static bool read_attributes(struct parser *parser, struct attributes *attributes)
{
	bool has_entry;

	while ((has_entry = next_entry(parser)) && strchr(parser->lines->text, '=')) {
		const char *line = parser->lines->text, *value = strchr(line, '=') + 1;
		int64_t number = 0;

		value += strspn(value, " \t");
		text_take_decimal(&(const char *){ value }, &number);
		number = number < 0 ? 0 : number;
		if (starts_with(line, "format"))
			attributes->is_java = strcmp(value, "java") == 0;
		else if (starts_with(line, "resolution"))
			snprintf(attributes->resolution, sizeof(attributes->resolution), "%s",
				 value);
		else if (starts_with(line, "cycles/second"))
			attributes->cycles_per_second = number;
		else if (starts_with(line, "sampling period"))
			parser->profile->info.period = number;
		else if (starts_with(line, "ms since reset"))
			parser->profile->info.duration_ns = scaled(parser, number, 1e6);
	}
	return has_entry;
}

/* "AMOUNT COUNT @ ADDRESSES", into `pair` as a count and an amount. NULL after the last. */
static struct address_sample *take_pair(struct parser *parser, bool is_java, int64_t pair[2])
{
	const char *at = parser->lines->text;

	if (is_java && starts_with(at, "0x"))
		return NULL;

	struct address_sample *sample =
		text_take_decimal(&at, &pair[1]) && text_take_decimal(&at, &pair[0])
			? take_stack(parser, at, !is_java)
			: NULL;

	if (!sample)
		text_lines_refuse(parser->lines, "\"AMOUNT COUNT @ ADDRESSES\"");
	return sample;
}

static void read_java_heap(struct parser *parser)
{
	struct attributes attributes = { .resolution = "bytes" };
	struct address_sample *sample;
	int64_t pair[2];
	bool more = read_attributes(parser, &attributes);

	address_stacks_add_type(&parser->stacks, "inuse_objects", "count");
	address_stacks_add_type(&parser->stacks, "inuse_space", attributes.resolution);
	for (; more && (sample = take_pair(parser, true, pair)); more = next_entry(parser))
		set_heap_values(parser, sample, 0, pair, JAVA_HEAP_RATE);
	address_stacks_read_java_names(&parser->stacks, parser->lines);
}

static void read_contention(struct parser *parser)
{
	struct attributes attributes = { .resolution = "nanoseconds" };
	struct address_sample *sample;
	int64_t pair[2];

	set_period(parser, "contentions", "count", 1);

	bool more = read_attributes(parser, &attributes);
	double period = (double)(parser->profile->info.period ?: 1);
	double delay_scale = attributes.is_java ? period
			     : attributes.cycles_per_second && parser->profile->info.period
				     ? period / ((double)attributes.cycles_per_second / 1e9)
				     : 1;

	address_stacks_add_type(&parser->stacks, "contentions", "count");
	address_stacks_add_type(&parser->stacks, "delay", attributes.resolution);
	for (; more && (sample = take_pair(parser, attributes.is_java, pair));
	     more = next_entry(parser)) {
		sample->values[0] = scaled(parser, pair[0], period);
		sample->values[1] = scaled(parser, pair[1], delay_scale);
	}
	if (attributes.is_java)
		address_stacks_read_java_names(&parser->stacks, parser->lines);
	else
		read_mappings(parser);
}

/* As in "goroutine profile: total 7". */
static bool is_count_header(const char *line)
{
	const char *at = line + strcspn(line, " ;");
	int64_t total;

	return *at == ' ' && text_take(&at, "profile: total") && text_take_decimal(&at, &total) &&
	       !*at;
}

static void read_counts(struct parser *parser)
{
	char *name = parser->lines->text;

	name[strcspn(name, " ")] = '\0';
	address_stacks_add_type(&parser->stacks, name, "count");
	set_period(parser, name, "count", 1);
	while (next_entry(parser)) {
		const char *at = parser->lines->text;
		int64_t count;
		struct address_sample *sample =
			text_take_decimal(&at, &count) ? take_stack(parser, at, true) : NULL;

		if (sample)
			sample->values[0] = count;
		else
			text_lines_refuse(parser->lines, "\"COUNT @ ADDRESSES\"");
	}
	read_mappings(parser);
}

/* Addresses anywhere in the line, of which one may be followed by ": NAME". */
static void read_thread_line(struct parser *parser, const struct address_sample *sample)
{
	uint64_t address;

	for (const char *at = parser->lines->text;
	     (at = strstr(at, "0x")) && text_take_hex(&at, &address);) {
		address -= sample->depth > 0;
		address_stacks_push(&parser->stacks, address);
		if (text_take(&at, ": ")) {
			address_stacks_name(&parser->stacks, address, at, "", 0);
			break;
		}
	}
}

static void read_threads(struct parser *parser)
{
	struct text_lines *lines = parser->lines;
	struct address_sample *sample;

	address_stacks_add_type(&parser->stacks, "thread", "count");
	set_period(parser, "thread", "count", 1);
	if (starts_with(lines->text, "--- threadz"))
		while (next_entry(parser))
			continue;
	while (lines->text && starts_with(lines->text, "--- Thread ") &&
	       (sample = address_stacks_begin(&parser->stacks))) {
		bool is_repeat = false;

		while (next_entry(parser)) {
			is_repeat |= strstr(lines->text, "same as previous thread") != NULL;
			read_thread_line(parser, sample);
		}
		if ((is_repeat || !sample->depth) && parser->stacks.count > 1)
			sample = &parser->stacks.samples[--parser->stacks.count - 1];
		sample->values[0]++;
	}
	address_stacks_drop_repeated_leaves(&parser->stacks);
	read_mappings(parser);
}

static const struct format {
	const char *start;
	void (*read)(struct parser *parser);
} formats[] = {
	{ "heap profile:", read_heap },
	{ "--- heapz ", read_java_heap },
	{ "--- contention", read_contention },
	{ "--- mutex:", read_contention },
	{ "--- threadz ", read_threads },
	{ "--- Thread ", read_threads },
	{ NULL, read_counts },
};

static const struct format *format_of(const char *line)
{
	const struct format *format = formats;

	while (format->start && !starts_with(line, format->start))
		format++;
	return format;
}

bool legacy_detect_text(const char *first_line)
{
	return format_of(first_line)->start || is_count_header(first_line);
}

int legacy_read_text(struct text_lines *lines, struct reading *reading, struct profile **profile)
{
	struct parser parser = { .lines = lines };

	(void)reading;
	if (!address_stacks_open(&parser.stacks))
		return text_lines_check(lines, -ENOMEM);
	parser.profile = parser.stacks.profile;
	format_of(lines->text)->read(&parser);
	return address_stacks_finish(&parser.stacks, lines, profile);
}
