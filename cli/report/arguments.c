#include "cli/report/arguments.h"

#include "cli/arguments.h"
#include "cli/progress.h"
#include "control/options/value.h"
#include "formats/input.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define DEFAULT_LEAST_SHARE 0.01
#define NO_FORMAT ((enum output_format)(-1))
#define READS "\nReads pprof, JFR, folded stacks and perf script, gzipped or not; - is stdin."

enum {
	DEFAULT_ROWS = 30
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
	[REPORT_VIEW] = { "Usage: sigwalk view [OPTION]... FILE|DIRECTORY...\n\n"
			  "Serves the page on loopback, and opens the browser. It shows all "
			  "processes\n"
			  "over time, and loads any range, label or comparison as it is chosen.",
			  "  sigwalk view /var/prof\n"
			  "  sigwalk view cpu.pb.gz --source src/main/java\n"
			  "  sigwalk view /var/prof --port 6061 --open=off\n" },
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
	if (!err && arguments->source_count && command == REPORT_CONVERT &&
	    arguments->format != OUTPUT_HTML)
		return error_set(error, EINVAL, "--source is for a page: end the output in .html");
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

void report_arguments_begin(enum report_command command, struct report_arguments *arguments)
{
	*arguments = (struct report_arguments){ .command = command,
						.format = NO_FORMAT,
						.gate = { -1, -1 },
						.normalization = NORMALIZE_UNSET };
	value_set_defaults(report_rows, arguments);
}

int report_arguments_set(struct report_arguments *arguments, const char *name, const char *value,
			 struct error *error)
{
	for (const struct option_row *row = report_rows; row->name; row++)
		if (row->group & arguments->command && strcmp(row->name, name) == 0)
			return value_set(row, value, arguments, error);
	return error_set(error, EINVAL, "unknown option '%.100s'", name);
}

int report_arguments_finish(struct report_arguments *arguments, struct error *error)
{
	enum report_command command = arguments->command;
	int err = check(command, arguments, error);

	if (err)
		return err;
	arguments->table.by_total = arguments->order == ORDER_TOTAL;
	style_filter(&arguments->filter, arguments);
	for (enum diff_side side = 0; side < DIFF_SIDES; side++)
		style_filter(&arguments->sides[side].filter, arguments);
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
	arguments->choice.adds_lines |=
		arguments->top.by.kind == BY_LINE || arguments->source_count;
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
	return 0;
}

void report_arguments_read(enum report_command command, char **argv,
			   struct report_arguments *arguments)
{
	const struct syntax syntax = { .about = helps[command].about,
				       .examples = helps[command].examples,
				       .own = report_rows,
				       .own_groups = command,
				       .operands = OPERANDS_ANYWHERE };
	struct error error;

	report_arguments_begin(command, arguments);
	if (command == REPORT_TOP)
		mark_bare_mine(argv);
	arguments->paths = arguments_read(&syntax, argv, arguments, NULL);
	while (arguments->paths[arguments->path_count])
		arguments->path_count++;
	if (report_arguments_finish(arguments, &error))
		arguments_refuse(&error);
}
