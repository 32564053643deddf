#include "cli/report/arguments.h"

#include "cli/arguments.h"
#include "cli/progress.h"
#include "control/options/units.h"
#include "control/options/value.h"
#include "formats/input.h"
#include "formats/jfr/jfr.h"
#include "formats/text_lines.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define FIELD(member) OPTION_FIELD(struct report_arguments, member)
#define DEFAULT_LEAST_SHARE 0.01
#define NO_FORMAT ((enum output_format)(-1))
#define READS "\nReads pprof, JFR, folded stacks and perf script, gzipped or not; - is stdin."

enum {
	DEFAULT_ROWS = 30,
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
static const struct option_row rows[] = {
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
	{ "pid", 'p', REPORT_TOP, OPTION_COUNT, FIELD(pid), "PID", .least = 1, .most = INT_MAX,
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
	{ "lines", 0, ALL, OPTION_FLAG, FIELD(choice.adds_lines),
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

static const struct help {
	const char *about, *examples;
} helps[] = {
	[REPORT_TOP] = { "Usage: sigwalk top [OPTION]... FILE|DIRECTORY...\n"
			 "       sigwalk top [OPTION]... -p PID\n\n"
			 "Prints each function's self value, and its total with what it "
			 "calls." READS,
			 "  sigwalk top cpu.pb.gz\n"
			 "  sigwalk top cpu.pb.gz --thread '^http-' --sort total -n 50\n"
			 "  sigwalk top cpu.pb.gz --mine com.acme --by line\n"
			 "  sigwalk top /var/prof --by process --from 15m\n"
			 "  sigwalk top /var/prof --type inuse_space --by 10m --mine\n"
			 "  sigwalk top -p 1234\n" },
	[REPORT_CONVERT] = { "Usage: sigwalk convert [OPTION]... FILE|DIRECTORY... -o OUT\n\n"
			     "Merges profiles into one pprof, JFR or folded file, or a flame "
			     "graph." READS,
			     "  sigwalk convert cpu.pb.gz --from +1.5s --to +2s -o cpu.html\n"
			     "  sigwalk convert app.pb.gz --span checkout --slower-than 100ms -o "
			     "slow.folded\n"
			     "  sigwalk convert /var/prof --from 14:00 --to 14:10 -o "
			     "incident.html\n" },
	[REPORT_DIFF] = { "Usage: sigwalk diff [OPTION]... OLD [NEW]\n\n"
			  "Prints the largest changes between two profiles, or directories of "
			  "them." READS,
			  "  sigwalk diff before.pb.gz after.pb.gz -o diff.html\n"
			  "  sigwalk diff main.pb.gz branch.pb.gz --fail-above 20% --json\n"
			  "  sigwalk diff /var/prof --old-label version=1 --new-label version=2\n"
			  "  sigwalk diff monday/ tuesday/ --normalize duration --focus Parser\n" },
	[REPORT_SPANS] = { "Usage: sigwalk spans [OPTION]... FILE|DIRECTORY...\n\n"
			   "Lists the slowest spans, with how long each ran, was runnable, was "
			   "paused,\n"
			   "waited for a lock and waited otherwise. Then sums up each name.",
			   "  sigwalk spans /var/prof --slower-than 300ms --from 15m\n"
			   "  sigwalk spans wall.pb.gz --span checkout --json\n" },
	[REPORT_PAUSES] = { "Usage: sigwalk pauses [OPTION]... FILE|DIRECTORY...\n\n"
			    "Lists a JVM's longest collections and safepoints in order of time, "
			    "and\n"
			    "says how long its cgroup was throttled.",
			    "  sigwalk pauses /var/prof --from 14:00 --to 14:10\n"
			    "  sigwalk pauses cpu.pb.gz --slower-than 50ms --json\n" },
};

static int check_output(enum report_command command, struct report_arguments *arguments,
			struct error *error)
{
	const char *output = arguments->choice.output;
	bool has_format = arguments->format != NO_FORMAT;
	int err = 0;

	if (!output)
		return command == REPORT_CONVERT ? error_set(error, EINVAL, "-o OUT is missing")
						 : 0;
	if (strcmp(output, "-") == 0 || strcmp(output, "/dev/stdout") == 0) {
		arguments->choice.output = "/dev/stdout";
		arguments->to_stdout = true;
		arguments->format = has_format ? arguments->format : OUTPUT_FOLDED;
	} else if (!has_format) {
		err = output_format_of(output, &arguments->format, error);
	}
	if (command == REPORT_DIFF && (err || arguments->format != OUTPUT_HTML))
		return error_set(error, EINVAL, "a diff is drawn as a page: end %s in .html",
				 output);
	return err;
}

static int check_times(struct moment from, struct moment to, uint64_t last_ns, const char *prefix,
		       struct error *error)
{
	if (from.is_given && to.is_given && from.is_offset == to.is_offset && from.ns >= to.ns)
		return error_set(error, EINVAL, "--%sfrom must be earlier than --%sto", prefix,
				 prefix);
	if (from.is_given && last_ns)
		return error_set(error, EINVAL, "give either --%sfrom or --%slast", prefix, prefix);
	return 0;
}

static int check_sides(const struct report_arguments *arguments, struct error *error)
{
	bool differ = false;
	int err = 0;

	for (enum diff_side side = 0; side < DIFF_SIDES && !err; side++) {
		const struct report_side *own = &arguments->sides[side];

		differ |= own->has_own_filter || own->from.is_given || own->to.is_given ||
			  own->last_ns;
		err = check_times(own->from, own->to, own->last_ns,
				  side == DIFF_OLD ? "old-" : "new-", error);
	}
	if (!err && arguments->path_count != DIFF_SIDES && !(arguments->path_count == 1 && differ))
		return error_set(
			error, EINVAL,
			"diff takes two profiles, OLD and NEW, or one with options such as "
			"--old-label and --new-label");
	return err;
}

static int check_top(const struct report_arguments *arguments, struct error *error)
{
	const struct input_choice *choice = &arguments->choice;

	if (arguments->top.callers_of && arguments->top.by.kind != BY_NOTHING)
		return error_set(error, EINVAL, "give either --by or --callers");
	if (arguments->duration && !arguments->pid)
		return error_set(error, EINVAL, "--duration is for -p PID; --last cuts a profile");
	if (arguments->pid && arguments->path_count)
		return error_set(error, EINVAL, "give either -p PID or profiles");
	if (arguments->pid && (choice->from.is_given || choice->to.is_given || choice->last_ns))
		return error_set(error, EINVAL,
				 "-p shows what comes from now on; 'sigwalk dump' gives the past");
	return 0;
}

static int check(enum report_command command, struct report_arguments *arguments,
		 struct error *error)
{
	const struct input_choice *choice = &arguments->choice;
	int err = (command == REPORT_DIFF ? check_sides : check_top)(arguments, error)
			  ?: check_times(choice->from, choice->to, choice->last_ns, "", error);

	if (err)
		return err;
	if (!arguments->path_count && !arguments->pid)
		return error_set(error, EINVAL, "no profile is named");
	if (arguments->gate.least_share >= 0 && arguments->gate.growth < 0)
		return error_set(error, EINVAL, "--min-share has no effect without --fail-above");
	if (arguments->gate.least_share > 1)
		return error_set(error, EINVAL, "--min-share is at most 100%%");

	if (choice->blames &&
	    (choice->event_name || (choice->has_event && choice->event != EVENT_WALL)))
		return error_set(error, EINVAL, "--blame is for the event wall");

	err = check_output(command, arguments, error);
	if (!err && arguments->table.json && arguments->to_stdout)
		return error_set(error, EINVAL, "--json needs stdout to itself: give -o a file");
	return err;
}

/* Whether the word after --mine is an input, and so not its value. */
static bool names_profiles(char *word)
{
	struct listing listing = { 0 };
	struct error unused;
	struct stat status;

	if (stat(word, &status) != 0)
		return input_has_ending(word);
	if (!S_ISDIR(status.st_mode))
		return input_has_ending(word) || !(status.st_mode & S_IXUSR);

	bool has_any = listing_add(&listing, &word, 1, NULL, &unused) == 0;

	progress_end();
	listing_clear(&listing);
	return has_any;
}

static void mark_bare_mine(char **argv)
{
	for (; *argv && strcmp(*argv, "--") != 0; argv++)
		if (strcasecmp(*argv, "--mine") == 0 &&
		    (!argv[1] || argv[1][0] == '-' || names_profiles(argv[1])))
			*argv = "--mine=";
}

static void style_filter(struct filter *filter, const struct report_arguments *arguments)
{
	filter->threads = arguments->threads;
	filter->stable_names = arguments->command == REPORT_DIFF;
}

void report_arguments_clear(struct report_arguments *arguments)
{
	filter_clear(&arguments->filter);
	for (enum diff_side side = 0; side < DIFF_SIDES; side++)
		filter_clear(&arguments->sides[side].filter);
}

void report_arguments_read(enum report_command command, char **argv,
			   struct report_arguments *arguments)
{
	const struct syntax syntax = { .about = helps[command].about,
				       .examples = helps[command].examples,
				       .own = rows,
				       .own_groups = command,
				       .operands = OPERANDS_ANYWHERE };
	struct error error;

	*arguments = (struct report_arguments){ .command = command,
						.format = NO_FORMAT,
						.gate = { -1, -1 },
						.normalization = NORMALIZE_UNSET };
	if (command == REPORT_TOP)
		mark_bare_mine(argv);
	arguments->paths = arguments_read(&syntax, argv, arguments, NULL);
	while (arguments->paths[arguments->path_count])
		arguments->path_count++;
	arguments->table.by_total = arguments->order == ORDER_TOTAL;
	style_filter(&arguments->filter, arguments);
	for (enum diff_side side = 0; side < DIFF_SIDES; side++)
		style_filter(&arguments->sides[side].filter, arguments);
	if (check(command, arguments, &error))
		arguments_refuse(&error);
	arguments->table.rows =
		arguments->table.rows
			?: arguments->table.json || arguments->top.by.kind == BY_TIME
			   ? SIZE_MAX
			   : DEFAULT_ROWS;
	if (arguments->normalization == NORMALIZE_UNSET)
		arguments->normalization =
			arguments->gate.growth < 0 ? NORMALIZE_TOTAL : NORMALIZE_TYPICAL;
	if (arguments->gate.least_share < 0)
		arguments->gate.least_share = DEFAULT_LEAST_SHARE;
	arguments->choice.without_times = command != REPORT_CONVERT || !arguments->keeps_times ||
					  arguments->format == OUTPUT_FOLDED;
	arguments->choice.filter = &arguments->filter;
	arguments->choice.adds_lines |= arguments->top.by.kind == BY_LINE;
	arguments->draws_page = arguments->choice.output && arguments->format == OUTPUT_HTML;
	arguments->keeps_labels = arguments->choice.output && arguments->format != OUTPUT_FOLDED;
	arguments->choice.weighs_stacks = command == REPORT_DIFF;
	if (arguments->choice.blames) {
		arguments->choice.has_event = true;
		arguments->choice.event = EVENT_WALL;
	}
	if (command == REPORT_SPANS)
		arguments->choice.without_times = false;
	if (filter_picks_spans(&arguments->filter))
		arguments->choice.span_filter = &arguments->filter;
}
