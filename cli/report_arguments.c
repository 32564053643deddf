#include "cli/report_arguments.h"

#include "base/array.h"
#include "base/spelling.h"
#include "cli/moment.h"

#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum {
	DEFAULT_ROWS = 30,
	HELP_COLUMN = 37,
	TABLES = REPORT_TOP | REPORT_DIFF,
	FILES = REPORT_CONVERT | REPORT_DIFF,
	ALL = TABLES | FILES,
};

/* Options that have a letter go by it. */
enum key {
	KEY_FORMAT = UCHAR_MAX + 1,
	KEY_THREADS,
	KEY_SORT,
	KEY_EXACT,
	KEY_NORMALIZE,
	KEY_TYPE,
	KEY_EVENT,
	KEY_FROM,
	KEY_TO,
	KEY_FILTER, /* plus an enum filter_kind */
};

static const struct row {
	int key;
	unsigned commands;
	const char *name;
	const char *value; /* choices are in the order of their enum */
	const char *help;
} rows[] = {
	{ 'o', REPORT_CONVERT, "out", "FILE", ".pb.gz, .pprof, .folded or .html; - for stdout" },
	{ 'o', REPORT_DIFF, "out", "FILE.html", "also draw a differential flame graph" },
	{ KEY_FORMAT, REPORT_CONVERT, "format", "pprof|folded|html", "whatever the ending" },
	{ KEY_THREADS, FILES, "threads", NULL, "start folded and HTML stacks with [thread name]" },
	{ 'n', TABLES, "limit", "ROWS", "30 by default; 0 for all" },
	{ KEY_SORT, TABLES, "sort", "self|total", "self by default" },
	{ KEY_EXACT, TABLES, "exact", NULL, "whole numbers in the profile's own unit" },
	{ KEY_NORMALIZE, REPORT_DIFF, "normalize", "total|duration|none",
	  "what to scale OLD to; total by default" },
	{ KEY_TYPE, ALL, "type", "NAME", "the sample type, such as inuse_space" },
	{ KEY_FILTER + FILTER_FOCUS, ALL, "focus", "REGEX", "keep stacks with a matching frame" },
	{ KEY_FILTER + FILTER_IGNORE, ALL, "ignore", "REGEX", "drop stacks with a matching frame" },
	{ KEY_FILTER + FILTER_THREAD, ALL, "thread", "REGEX", "keep threads whose name matches" },
	{ KEY_FILTER + FILTER_LABEL, ALL, "label", "KEY=REGEX", "keep samples with such a label" },
	{ KEY_EVENT, ALL, "event", "cpu|wall|alloc|lock", "read only this event's profiles" },
	{ KEY_FROM, REPORT_TOP | REPORT_CONVERT, "from", "TIME",
	  "15m (ago), 14:05 or 2025-01-31T14:05Z" },
	{ KEY_TO, REPORT_TOP | REPORT_CONVERT, "to", "TIME", "local time unless it has a zone" },
	{ 'h', ALL, "help", NULL, "show this" },
};

static const struct help {
	const char *usage, *examples;
} helps[] = {
	[REPORT_TOP] = { "top [OPTION]... FILE|DIRECTORY...\n\n"
			 "Prints each function's self value, and its total with what it calls.",
			 "  sigwalk top cpu.pb.gz\n"
			 "  sigwalk top cpu.pb.gz --thread '^http-' --sort total -n 50\n"
			 "  sigwalk top /var/prof --event alloc --type inuse_space --from 15m\n" },
	[REPORT_CONVERT] = { "convert [OPTION]... FILE|DIRECTORY... -o OUT\n\n"
			     "Merges profiles into one pprof file, folded file or flame graph.",
			     "  sigwalk convert cpu.pb.gz -o cpu.html\n"
			     "  sigwalk convert perf.folded --ignore epoll_wait -o perf.pb.gz\n"
			     "  sigwalk convert /var/prof --from 14:00 --to 14:10 -o "
			     "incident.html\n" },
	[REPORT_DIFF] = { "diff [OPTION]... OLD NEW\n\n"
			  "Prints the largest changes between two profiles, or directories of "
			  "them.",
			  "  sigwalk diff before.pb.gz after.pb.gz\n"
			  "  sigwalk diff before.pb.gz after.pb.gz -o diff.html\n"
			  "  sigwalk diff monday/ tuesday/ --normalize duration --focus Parser\n" },
};

void report_arguments_print_help(enum report_command command)
{
	printf("Usage: sigwalk %s\nReads pprof and folded stacks from any profiler, gzipped or "
	       "not; "
	       "- is stdin.\n\nOptions:\n",
	       helps[command].usage);
	for (const struct row *row = rows; row < rows + ARRAY_COUNT(rows); row++) {
		if (!(row->commands & command))
			continue;

		int width = row->key <= UCHAR_MAX ? printf("  -%c, ", row->key) : printf("      ");

		width += printf("--%s %s", row->name, row->value ?: "");
		printf("%*s  %s\n", width < HELP_COLUMN ? HELP_COLUMN - width : 0, "", row->help);
	}
	printf("\nExamples:\n%s", helps[command].examples);
}

static int bad_value(const struct row *row, const char *text, const char *wanted,
		     struct error *error)
{
	return error_set(error, EINVAL, "--%s takes %s, not '%s'", row->name, wanted, text);
}

/* The text's place among the row's choices, or an error. */
static int choose(const struct row *row, const char *text, struct error *error)
{
	const char *choice = row->value;

	for (int index = 0; *choice; index++) {
		size_t size = strcspn(choice, "|");

		if (strlen(text) == size && strncasecmp(choice, text, size) == 0)
			return index;
		choice += size + (choice[size] == '|');
	}
	return bad_value(row, text, row->value, error);
}

static int set_choice(struct report_arguments *arguments, const struct row *row, const char *text,
		      struct error *error)
{
	int index = choose(row, text, error);

	if (index < 0)
		return index;
	if (row->key == KEY_SORT) {
		arguments->table.by_total = index;
	} else if (row->key == KEY_NORMALIZE) {
		arguments->normalization = index;
	} else if (row->key == KEY_FORMAT) {
		arguments->format = index;
		arguments->has_format = true;
	} else {
		arguments->choice.event = index;
		arguments->choice.has_event = true;
	}
	return 0;
}

static int set_rows(struct report_arguments *arguments, const struct row *row, const char *text,
		    struct error *error)
{
	char *end;
	long count = strtol(text, &end, 10);

	if (end == text || *end || count < 0)
		return bad_value(row, text, "a number of rows", error);
	arguments->table.rows = count ? (size_t)count : SIZE_MAX;
	return 0;
}

static int set(struct report_arguments *arguments, const struct row *row, const char *text,
	       struct error *error)
{
	struct input_choice *choice = &arguments->choice;

	switch (row->key) {
	case 'h':
		arguments->help = true;
		return 0;
	case 'o':
		choice->output = text;
		return 0;
	case 'n':
		return set_rows(arguments, row, text, error);
	case KEY_THREADS:
		arguments->threads = true;
		return 0;
	case KEY_EXACT:
		arguments->table.exact = true;
		return 0;
	case KEY_TYPE:
		choice->type = text;
		return 0;
	case KEY_FROM:
	case KEY_TO:
		if (moment_parse(text, row->key == KEY_FROM ? &choice->from_ns : &choice->to_ns))
			return 0;
		return bad_value(row, text, "a time such as 15m, 14:05 or 2025-01-31T14:05Z",
				 error);
	default:
		if (row->key < KEY_FILTER)
			return set_choice(arguments, row, text, error);
		return filter_add(&arguments->filter, row->key - KEY_FILTER, text, error);
	}
}

static int check_output(enum report_command command, struct report_arguments *arguments,
			struct error *error)
{
	const char *output = arguments->choice.output;
	int err = 0;

	if (!output)
		return command == REPORT_CONVERT ? error_set(error, EINVAL, "-o OUT is missing")
						 : 0;
	if (strcmp(output, "-") == 0 || strcmp(output, "/dev/stdout") == 0) {
		arguments->choice.output = "/dev/stdout";
		arguments->to_stdout = true;
		arguments->format = arguments->has_format ? arguments->format : OUTPUT_FOLDED;
	} else if (!arguments->has_format) {
		err = output_format_of(output, &arguments->format, error);
	}
	if (command == REPORT_DIFF && (err || arguments->format != OUTPUT_HTML))
		return error_set(error, EINVAL, "a diff is drawn as a page: end %s in .html",
				 output);
	return err;
}

static int check(enum report_command command, struct report_arguments *arguments,
		 struct error *error)
{
	const struct input_choice *choice = &arguments->choice;

	if (command == REPORT_DIFF && arguments->path_count != RANKING_SIDES)
		return error_set(error, EINVAL, "diff takes two profiles, OLD and NEW");
	if (!arguments->path_count)
		return error_set(error, EINVAL, "no profile is named");
	if (choice->to_ns && choice->from_ns >= choice->to_ns)
		return error_set(error, EINVAL, "--from must be earlier than --to");
	return check_output(command, arguments, error);
}

static const struct row *row_for(enum report_command command, int key)
{
	for (const struct row *row = rows; row < rows + ARRAY_COUNT(rows); row++)
		if (row->key == key && row->commands & command)
			return row;
	return NULL;
}

static int explain_option(enum report_command command, int key, char **argv, struct error *error)
{
	char *word = argv[optind - 1];

	if (key == ':')
		return error_set(error, EINVAL, "%s needs a value", word);
	if (key == '?' && row_for(command, optopt))
		return error_set(error, EINVAL, "--%s takes no value",
				 row_for(command, optopt)->name);
	if (key != '?' || optopt)
		return error_set(error, EINVAL, "unknown option -%c", key == '?' ? optopt : key);

	struct spelling spelling = { .typed = word + strspn(word, "-") };

	word[strcspn(word, "=")] = '\0';
	for (const struct row *row = rows; row < rows + ARRAY_COUNT(rows); row++)
		if (row->commands & command)
			spelling_consider(&spelling, row->name);
	if (!spelling.nearest)
		return error_set(error, EINVAL, "unknown option %s", word);
	return error_set(error, EINVAL, "unknown option %s: did you mean --%s?", word,
			 spelling.nearest);
}

int report_arguments_parse(enum report_command command, int argc, char **argv,
			   struct report_arguments *arguments, struct error *error)
{
	struct option options[ARRAY_COUNT(rows) + 1] = { 0 }, *option = options;

	for (const struct row *row = rows; row < rows + ARRAY_COUNT(rows); row++)
		if (row->commands & command)
			*option++ =
				(struct option){ row->name, row->value != NULL, NULL, row->key };
	*arguments = (struct report_arguments){ .table.rows = DEFAULT_ROWS };
	optind = 0;
	for (int key; (key = getopt_long(argc, argv, ":ho:n:", options, NULL)) != -1;) {
		const struct row *row = row_for(command, key);
		int err = row ? set(arguments, row, optarg, error)
			      : explain_option(command, key, argv, error);

		if (err)
			return err;
	}
	arguments->paths = argv + optind;
	arguments->path_count = (size_t)(argc - optind);
	return arguments->help ? 0 : check(command, arguments, error);
}
