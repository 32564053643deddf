/* remote.c - start, stop and dump: recordings that live in the process, not in this command. */
#include "cli/cli.h"
#include "cli/process_arguments.h"
#include "cli/summary.h"
#include "cli/target.h"
#include "options/pattern.h"
#include "options/units.h"

#include <stdlib.h>
#include <string.h>

static const struct syntax start_syntax = {
	.about = "Usage: sigwalk start -p PID [OPTION]...\n\n"
		 "Starts profiling a running process, and returns. The samples wait there for\n"
		 "'sigwalk stop'. With --out or --dir the process writes files itself, as its own\n"
		 "user, so there is a profile even if it exits first.",
	.examples = "  sigwalk start -p 1234 -e cpu+lock\n"
		    "  sigwalk start -p 1234 --dir /var/prof --every 60s --listen 6060\n",
	.groups = OPTIONS_OUTPUT | OPTIONS_SAMPLING | OPTIONS_CONTINUOUS | OPTIONS_PROCESS |
		  OPTIONS_LOADING,
	.own = process_rows,
	.own_groups = TAKES_PID,
};

static const struct syntax stop_syntax = {
	.about = "Usage: sigwalk stop -p PID [OPTION]...\n\n"
		 "Stops what was started last in a process, and writes its profile.",
	.examples = "  sigwalk stop -p 1234 -o cpu.html\n",
	.groups = OPTIONS_OUTPUT,
	.own = process_rows,
	.own_groups = TAKES_PID,
};

static const struct syntax dump_syntax = {
	.about = "Usage: sigwalk dump -p PID [OPTION]...\n\n"
		 "Writes what a process has recorded so far. It goes on recording.",
	.examples = "  sigwalk dump -p 1234 -o so-far.pb.gz\n"
		    "  sigwalk dump -p 1234 --last 5m -o incident.html\n",
	.groups = OPTIONS_OUTPUT,
	.own = process_rows,
	.own_groups = TAKES_PID | TAKES_LAST,
};

static int start(struct target *target, struct arguments *arguments, struct error *error)
{
	pid_t pid = target->process.pid;
	int err = target_begin(target, WIRE_START, &arguments->options, error);

	if (!err && !arguments->options.idle)
		cli_say("profiling process %d; 'sigwalk stop -p %d' ends it", pid, pid);
	return err;
}

static struct bundle_target file_for(const struct target *target, const struct options *options)
{
	return (struct bundle_target){ *options->out ? options->out : OPTIONS_DEFAULT_OUT,
				       target->process.pid, .threads = options->threads };
}

static int check_writable(const struct bundle_target *file, struct error *error)
{
	return pattern_check_writable(file->pattern, file->pid, EVENT_BIT(EVENT_CPU), error);
}

static bool has_files_of_its_own(struct target *target)
{
	struct error unused;
	char *status = NULL;
	bool has_files = !target_ask(target, WIRE_STATUS, "", NULL, &status, &unused) &&
			 (strstr(status, "\nout ") || strstr(status, "\ndir ") ||
			  strstr(status, "\nlisten ") || strstr(status, "\npushed "));

	free(status);
	return has_files;
}

static void describe(const struct bundle *bundle, const char *files)
{
	for (enum event event = 0; event < EVENT_COUNT; event++)
		if (bundle->profiles[event])
			summary_print(bundle->profiles[event], event, "");
	cli_say("the process wrote %s", files);
}

static int stop(struct target *target, struct arguments *arguments, struct error *error)
{
	const struct options *options = &arguments->options;
	struct bundle_target file = file_for(target, options);
	struct bundle bundle = { 0 };
	char *files = NULL;
	/* First, since the process keeps no copy. */
	int err = check_writable(&file, error);

	if (err && (*options->out || !has_files_of_its_own(target)))
		return err;
	err = target_ask(target, WIRE_STOP, "", &bundle, &files, error);
	if (!err && !bundle_events(&bundle))
		cli_say("stopped profiling process %d%s", target->process.pid,
			*options->out ? "; it had no recording for --out" : "");
	else if (!err && (*options->out || !*files))
		err = summary_save(&bundle, &file, "", error);
	else if (!err)
		describe(&bundle, files);
	bundle_clear(&bundle);
	free(files);
	return err;
}

static int dump(struct target *target, struct arguments *arguments, struct error *error)
{
	struct bundle_target file = file_for(target, &arguments->options);
	struct bundle bundle = { 0 };
	int err = check_writable(&file, error);

	if (!err)
		err = target_ask(target, WIRE_DUMP,
				 arguments->last_ns ? units_format_time(arguments->last_ns).text
						    : "",
				 &bundle, NULL, error);
	if (!err)
		err = summary_save(&bundle, &file, "", error);
	bundle_clear(&bundle);
	return err;
}

static int run(const struct syntax *syntax, char **argv,
	       int (*act)(struct target *, struct arguments *, struct error *))
{
	struct arguments arguments;
	struct target target;
	struct error error;

	process_arguments_read(syntax, argv, &arguments);
	if (cli_status(options_finish(&arguments.options, &error), &error))
		return EXIT_USAGE;

	int err = target_open(&target, arguments.pid, &error) ?: act(&target, &arguments, &error);

	target_close(&target);
	return cli_status(err, &error);
}

int command_start(char **argv)
{
	return run(&start_syntax, argv, start);
}

int command_stop(char **argv)
{
	return run(&stop_syntax, argv, stop);
}

int command_dump(char **argv)
{
	return run(&dump_syntax, argv, dump);
}
