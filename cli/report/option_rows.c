/* The options of the commands that read profiles, and how each one's text is read. */
#include "cli/report/arguments.h"

#include "cli/process_arguments.h"
#include "control/options/units.h"
#include "control/options/value.h"
#include "formats/jfr/jfr.h"
#include "formats/text_lines.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define FIELD(member) OPTION_FIELD(struct report_arguments, member)

enum {
	TABLES = REPORT_TOP | REPORT_DIFF,
	FILES = REPORT_CONVERT | REPORT_DIFF,
	ALL = TABLES | FILES,
	LISTS = REPORT_SPANS | REPORT_PAUSES,
	FILTERED = ALL | REPORT_SPANS,
};

static void *field_of(const struct option_row *row, void *arguments)
{
	return (char *)arguments + row->offset;
}

static int parse_word(const struct option_row *row, const char *text, void *arguments,
		      struct error *error)
{
	(void)error;
	*(const char **)field_of(row, arguments) = text;
	return 0;
}

static int parse_rows(const struct option_row *row, const char *text, void *arguments,
		      struct error *error)
{
	char *end;
	long count = strtol(text, &end, 10);

	if (end == text || *end || count < 0)
		return value_refuse(row, text, "a number of rows", error);
	*(size_t *)field_of(row, arguments) = count ? (size_t)count : SIZE_MAX;
	return 0;
}

static int parse_moment(const struct option_row *row, const char *text, void *arguments,
			struct error *error)
{
	if (moment_parse(text, field_of(row, arguments)))
		return 0;
	return value_refuse(
		row, text,
		"a time such as 15m, +1.5s, 14:05, 1738332187 or 2025-01-31T14:03:07.250Z", error);
}

/* A filter's row has in `most` the bits of the sides that it alone is for, or 0. */
static bool is_for_side(const struct option_row *row, enum diff_side side)
{
	return !row->most || row->most & 1U << side;
}

/* The row's `least` is the kind of filter. */
static int parse_filter(const struct option_row *row, const char *text, void *target,
			struct error *error)
{
	struct report_arguments *arguments = target;
	enum filter_kind kind = (enum filter_kind)row->least;
	int err = 0;

	if (arguments->command != REPORT_DIFF)
		return filter_add(&arguments->filter, kind, text, error);
	for (enum diff_side side = 0; side < DIFF_SIDES && !err; side++) {
		struct report_side *own = &arguments->sides[side];

		if (!is_for_side(row, side))
			continue;
		own->has_own_filter |= own->filter.adds_apart = row->most != 0;
		err = filter_add(&own->filter, kind, text, error);
	}
	return err;
}

static int parse_slower_than(const struct option_row *row, const char *text, void *target,
			     struct error *error)
{
	struct report_arguments *arguments = target;
	uint64_t ns;

	if (!units_parse_time(text, 0, &ns))
		return value_refuse(row, text, "a time with its unit, such as 100ms or 1.5s",
				    error);
	arguments->filter.has_slower_than = true;
	arguments->filter.slower_than_ns = ns;
	for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
		struct report_side *own = &arguments->sides[side];

		if (!is_for_side(row, side) || (own->has_own_slower_than && !row->most))
			continue;
		own->has_own_filter |= own->has_own_slower_than = row->most != 0;
		own->filter.has_slower_than = true;
		own->filter.slower_than_ns = ns;
	}
	return 0;
}

/* As the commands that profile take it. */
static int parse_process(const struct option_row *row, const char *text, void *arguments,
			 struct error *error)
{
	struct arguments theirs = { 0 };
	int err = value_set(option_named(process_rows, "pid"), text, &theirs, error);

	*(pid_t *)field_of(row, arguments) = theirs.pid;
	return err;
}

static int parse_grouping(const struct option_row *row, const char *text, void *arguments,
			  struct error *error)
{
	if (grouping_parse(text, field_of(row, arguments)))
		return 0;
	return value_refuse(row, text,
			    "thread, pool, span, process, line, a label, or a time such as 10m",
			    error);
}

static int parse_mine(const struct option_row *row, const char *text, void *arguments,
		      struct error *error)
{
	return mine_add(field_of(row, arguments), text, error);
}

static int parse_source(const struct option_row *row, const char *text, void *target,
			struct error *error)
{
	struct report_arguments *arguments = target;

	if (arguments->source_count == SOURCE_MAX_ROOTS)
		return error_set(error, E2BIG, "more of --%s than the limit of %d", row->name,
				 SOURCE_MAX_ROOTS);
	arguments->sources[arguments->source_count++] = text;
	return 0;
}

static int parse_unit(const struct option_row *row, const char *text, void *arguments,
		      struct error *error)
{
	if (!text[strspn(text, " \t")])
		return value_refuse(row, text, "a unit, such as bytes, ns or requests", error);
	return parse_word(row, text, arguments, error);
}

static int parse_event(const struct option_row *row, const char *text, void *arguments,
		       struct error *error)
{
	struct input_choice *choice = field_of(row, arguments);

	choice->event = event_named(text);
	choice->has_event = choice->event < EVENT_COUNT;
	choice->event_name = choice->has_event ? NULL : text;
	if (choice->has_event || jfr_reads_event(text) || strchr(text, ':'))
		return 0;
	return value_refuse(row, text, event_list(EVENT_ALL, ", ", " or ").text, error);
}

/* Without its sign, 0.2 could be a fifth or a five-hundredth. */
static int parse_share(const struct option_row *row, const char *text, void *arguments,
		       struct error *error)
{
	char *end;
	double percent = strtod(text, &end);
	const char *rest = end;

	if (end == text || !text_take(&rest, "%") || rest[strspn(rest, " \t\r")] ||
	    !(percent >= 0 && percent <= 1e6))
		return value_refuse(row, text, "a percentage with its sign, such as 20%", error);
	*(double *)field_of(row, arguments) = percent / 100;
	return 0;
}

static const char format_names[] =
#define FORMAT(id, name, ...) "|" name
#include "formats/formats.def"
	;

#define FILTER(kind) OPTION_CUSTOM, .least = (kind), .parse = parse_filter
#define MOMENT(member) OPTION_CUSTOM, FIELD(member), "TIME", .parse = parse_moment
#define LAST(member) OPTION_DURATION, FIELD(member), "TIME", .least = 1, .most = INT64_MAX

/* clang-format off */
#define SIDE_ROWS(name, side) \
	{ name "-label", 0, REPORT_DIFF, FILTER(FILTER_LABEL), .value = "KEY=REGEX", \
	  .most = 1U << (side), .help = "As --label, for the " name " side alone" }, \
	{ name "-from", 0, REPORT_DIFF, MOMENT(sides[side].from), .help = "Likewise" }, \
	{ name "-to", 0, REPORT_DIFF, MOMENT(sides[side].to), .help = "Likewise" }, \
	{ name "-last", 0, REPORT_DIFF, LAST(sides[side].last_ns), .help = "Likewise" }, \
	{ name "-thread", 0, REPORT_DIFF, FILTER(FILTER_THREAD), .value = "REGEX", \
	  .most = 1U << (side), .help = "Likewise" }, \
	{ name "-span", 0, REPORT_DIFF, FILTER(FILTER_SPAN), .value = "REGEX", \
	  .most = 1U << (side), .help = "Likewise" }, \
	{ name "-slower-than", 0, REPORT_DIFF, OPTION_CUSTOM, .parse = parse_slower_than, \
	  .value = "TIME", .most = 1U << (side), .help = "Likewise" }, \
	{ name "-focus", 0, REPORT_DIFF, FILTER(FILTER_FOCUS), .value = "REGEX", \
	  .most = 1U << (side), .help = "Likewise" }, \
	{ name "-ignore", 0, REPORT_DIFF, FILTER(FILTER_IGNORE), .value = "REGEX", \
	  .most = 1U << (side), .help = "Likewise" }
/* clang-format on */

/* Choices are in the order of their enums. */
const struct option_row report_rows[] = {
	{ "out", 'o', REPORT_CONVERT, OPTION_CUSTOM, FIELD(choice.output), "FILE",
	  .help = OUTPUT_ENDINGS "; - for stdout", .parse = parse_word },
	{ "out", 'o', REPORT_DIFF, OPTION_CUSTOM, FIELD(choice.output), "FILE.html",
	  .help = "Also draw a differential flame graph", .parse = parse_word },
	{ "format", 0, REPORT_CONVERT, OPTION_CHOICE, FIELD(format), format_names + 1,
	  .help = "Whatever the ending" },
	{ "threads", 0, FILES, OPTION_FLAG, FIELD(threads),
	  .help = "Start folded and HTML stacks with [thread name]" },
	{ "times", 0, REPORT_CONVERT, OPTION_FLAG, FIELD(keeps_times), "on|off", "on",
	  .help = "Keep the time of each sample" },
	{ "source", 0, REPORT_CONVERT | REPORT_VIEW, OPTION_CUSTOM, .value = "FOLDER|JAR",
	  .help = "Show the hot functions' source in the page; may be repeated",
	  .parse = parse_source },
	{ "port", 0, REPORT_VIEW, OPTION_COUNT, FIELD(port), "PORT", .most = UINT16_MAX,
	  .help = "On loopback; a free one by default" },
	{ "open", 0, REPORT_VIEW, OPTION_FLAG, FIELD(opens), .initial = "on",
	  .help = "Open the browser; --open=off does not" },
	{ "token-file", 0, REPORT_VIEW, OPTION_CUSTOM, FIELD(token_file), "FILE",
	  .help = "Answer only those who send this token, or that of SIGWALK_TOKEN",
	  .parse = parse_word },
	{ "hosts", 0, REPORT_VIEW, OPTION_CUSTOM, FIELD(hosts), "NAME+NAME",
	  .help = "Answer to these names too, as behind a proxy", .parse = parse_word },
	{ "pid", 'p', REPORT_TOP, OPTION_CUSTOM, FIELD(pid), "PID|NAME", .parse = parse_process,
	  .help = "Show a running process, refreshed each second" },
	{ "duration", 'd', REPORT_TOP, OPTION_CUSTOM, FIELD(duration), "TIME",
	  .help = "With -p, stop after this long", .parse = parse_word },
	{ "by", 0, REPORT_TOP, OPTION_CUSTOM, FIELD(top.by), "KEY",
	  .help = "Group by thread, pool, span, process, line, a label, or a time such as 10m",
	  .parse = parse_grouping },
	{ "mine", 0, REPORT_TOP, OPTION_CUSTOM, FIELD(top.mine), "[PREFIX]",
	  .help = "Charge samples to your code; alone, all but the JDK, libc and kernel",
	  .parse = parse_mine },
	{ "callers", 0, REPORT_TOP, OPTION_CUSTOM, FIELD(top.callers_of), "NAME",
	  .help = "Show who calls a function, and what it calls", .parse = parse_word },
	{ "limit", 'n', TABLES | LISTS, OPTION_CUSTOM, FIELD(table.rows), "ROWS",
	  .help = "30 by default; 0 for all", .parse = parse_rows },
	{ "sort", 0, TABLES, OPTION_CHOICE, FIELD(order), "self|total", "self",
	  .help = "The column to sort by" },
	{ "exact", 0, TABLES, OPTION_FLAG, FIELD(table.exact),
	  .help = "Whole numbers in the profile's own unit" },
	{ "json", 0, TABLES | LISTS, OPTION_FLAG, FIELD(table.json),
	  .help = "Print JSON, with all rows unless -n is given" },
	{ "fail-above", 0, REPORT_DIFF, OPTION_CUSTOM, FIELD(gate.growth), "PERCENT",
	  .help = "Exit with 3 if a function's own cost grew by more", .parse = parse_share },
	{ "min-share", 0, REPORT_DIFF, OPTION_CUSTOM, FIELD(gate.least_share), "PERCENT",
	  .help = "What such a function must have of the whole; 1% by default",
	  .parse = parse_share },
	{ "normalize", 0, REPORT_DIFF, OPTION_CHOICE, FIELD(normalization),
	  "total|duration|none|typical",
	  .help = "What to scale OLD to: total, or with --fail-above typical" },
	{ "type", 0, ALL, OPTION_CUSTOM, FIELD(choice.type), "NAME",
	  .help = "The sample type, such as inuse_space", .parse = parse_word },
	{ "lines", 0, ALL | REPORT_VIEW, OPTION_FLAG, FIELD(choice.adds_lines),
	  .help = "Add lines and inlined calls to native frames, from their binaries" },
	{ "blame", 0, ALL, OPTION_FLAG, FIELD(choice.blames),
	  .help = "In wall time, go on from a wait into what the lock's holder was doing" },
	{ "unit", 0, ALL, OPTION_CUSTOM, FIELD(choice.unit), "NAME",
	  .help = "What folded weights count: bytes, ns, ms or any word", .parse = parse_unit },
	{ "focus", 0, FILTERED, FILTER(FILTER_FOCUS), .value = "REGEX",
	  .help = "Keep stacks with a matching frame" },
	{ "ignore", 0, FILTERED, FILTER(FILTER_IGNORE), .value = "REGEX",
	  .help = "Drop stacks with a matching frame" },
	{ "thread", 0, FILTERED, FILTER(FILTER_THREAD), .value = "REGEX",
	  .help = "Keep threads whose name matches" },
	{ "label", 0, FILTERED, FILTER(FILTER_LABEL), .value = "KEY=REGEX",
	  .help = "Keep samples with such a label" },
	{ "span", 0, FILTERED, FILTER(FILTER_SPAN), .value = "REGEX",
	  .help = "Keep samples in a span of such a name, or trace id" },
	{ "slower-than", 0, FILTERED, OPTION_CUSTOM, FIELD(filter), "TIME",
	  .help = "Keep samples in a span that took longer", .parse = parse_slower_than },
	{ "slower-than", 0, REPORT_PAUSES, OPTION_CUSTOM, FIELD(filter), "TIME",
	  .help = "Keep the pauses that took longer", .parse = parse_slower_than },
	{ "event", 'e', FILTERED, OPTION_CUSTOM, FIELD(choice), "EVENT",
	  .help = "Read only this one: cpu, wall, alloc, lock, or another", .parse = parse_event },
	{ "from", 0, ALL | LISTS, MOMENT(choice.from),
	  .help = "15m (ago), +1.5s (after the start), 14:05, 2025-01-31T14:05Z or epoch time" },
	{ "to", 0, ALL | LISTS, MOMENT(choice.to),
	  .help = "The same; a time is local unless it has a zone" },
	{ "last", 0, ALL | LISTS, LAST(choice.last_ns),
	  .help = "This long before --to, or before the chosen processes' last sample" },
	SIDE_ROWS("old", DIFF_OLD),
	SIDE_ROWS("new", DIFF_NEW),
	{ 0 },
};
