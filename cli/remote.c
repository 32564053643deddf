/* remote.c - start, stop and dump: recordings that live in the process, not in this command. */
#include "cli/cli.h"
#include "cli/process_arguments.h"
#include "cli/summary.h"
#include "cli/target.h"
#include "control/options/pattern.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct syntax start_syntax = {
	.about = "Usage: sigwalk start -p PID [OPTION]...\n\n"
		 "Starts profiling a running process, and prints the recording's id. The samples\n"
		 "wait there for 'sigwalk stop'. With --out or --dir the process writes files\n"
		 "itself, as its own user, so there is a profile even if it exits first.",
	.examples = "  sigwalk start -p 1234 -e cpu+lock\n"
		    "  sigwalk start -p 1234 --dir /var/prof --every 60s --listen 6060\n",
	.groups = OPTIONS_OUTPUT | OPTIONS_SAMPLING | OPTIONS_CONTINUOUS | OPTIONS_PROCESS |
		  OPTIONS_LOADING,
	.own = process_rows,
	.own_groups = TAKES_PID,
};

static const struct syntax stop_syntax = {
	.about = "Usage: sigwalk stop -p PID [ID] [OPTION]...\n\n"
		 "Stops a recording, or else the newest in the process, and writes its profile.",
	.examples = "  sigwalk stop -p 1234 -o cpu.html\n"
		    "  sigwalk stop -p 1234 --id 2\n",
	.groups = OPTIONS_OUTPUT,
	.own = process_rows,
	.own_groups = TAKES_PID | TAKES_ID | WRITES,
	.operands = OPERANDS_ANYWHERE,
};

static const struct syntax dump_syntax = {
	.about = "Usage: sigwalk dump -p PID [ID] [OPTION]...\n\n"
		 "Writes what a process has recorded so far. It goes on recording.",
	.examples = "  sigwalk dump -p 1234 -o so-far.pb.gz\n"
		    "  sigwalk dump -p 1234 --last 5m -o incident.html\n",
	.groups = OPTIONS_OUTPUT,
	.own = process_rows,
	.own_groups = TAKES_PID | TAKES_ID | TAKES_LAST | WRITES,
	.operands = OPERANDS_ANYWHERE,
};

static int start(struct target *target, struct arguments *arguments, struct error *error)
{
	pid_t pid = target->process.pid;
	char *id = NULL;
	int err = target_begin(target, WIRE_START, &arguments->options, &id, error);
	unsigned long number = id ? strtoul(id, NULL, 10) : 0;

	free(id);
	if (err || arguments->options.idle)
		return err;
	printf("%lu\n", number);
	if (arguments->options.has_control)
		cli_say("profiling process %d; 'sigwalk stop -p %d --id %lu' ends it", pid, pid,
			number);
	return 0;
}

static int ask_about_recording(struct target *target, const struct arguments *arguments,
			       enum wire_type type, uint64_t last_ns, struct bundle *bundle,
			       char **answer, struct error *error)
{
	char text[64];

	snprintf(text, sizeof(text), "%u %" PRIu64 " %d", arguments->id, last_ns,
		 arguments->collects);

	int err = target_ask(target, type, text, bundle, answer, error);

	if (!arguments->options.sampling.keeps_times)
		bundle_forget_times(bundle);
	if (arguments->style.adds_lines)
		lines_add_from_process(target->process.pid, bundle);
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

static void describe(const struct bundle *bundle, const char *files)
{
	for (enum event event = 0; event < EVENT_COUNT; event++)
		if (bundle->profiles[event])
			summary_print(bundle->profiles[event], event, "");
	cli_say("the process wrote %s", files);
}

/* `files` are those that the process wrote. */
static int save_stopped(const struct target *target, const struct options *options,
			const struct bundle *bundle, const char *files, struct error *error)
{
	struct bundle_target file = file_for(target, options);

	if (bundle_events(bundle) && (*options->out || !*files))
		return summary_save(bundle, &file, "", error);
	if (bundle_events(bundle))
		describe(bundle, files);
	else if (*files)
		cli_say("the process wrote %s", files);
	else
		cli_say("stopped profiling process %d", target->process.pid);
	return 0;
}

static int stop(struct target *target, struct arguments *arguments, struct error *error)
{
	const struct options *options = &arguments->options;
	struct bundle_target file = file_for(target, options);
	struct bundle bundle = { 0 };
	struct error cause;
	char *answer = NULL, *files;
	/* The samples of a continuous recording are all the past that it keeps. */
	int err = (*options->out ? check_writable(&file, error) : 0)
			  ?: ask_about_recording(target, arguments, WIRE_STOP,
						 *options->out ? UINT64_MAX : 0, &bundle, &answer,
						 error);

	if (err) {
		free(answer);
		return err;
	}
	files = answer;

	const char *id = strsep(&files, " ");

	err = save_stopped(target, options, &bundle, files ?: "", &cause);
	if (err)
		error_set(error, -err,
			  "%s. Recording %s has ended and keeps its samples: stop it again with -o",
			  cause.text, id);
	else
		target_ask(target, WIRE_FORGET, id, NULL, NULL, &cause);
	if (!err && *options->out && !bundle_events(&bundle))
		err = error_set(error, ENODATA, "the process kept no copy for %s", options->out);
	bundle_clear(&bundle);
	free(answer);
	return err;
}

static int dump(struct target *target, struct arguments *arguments, struct error *error)
{
	struct bundle_target file = file_for(target, &arguments->options);
	struct bundle bundle = { 0 };
	int err = check_writable(&file, error);

	if (!err)
		err = ask_about_recording(target, arguments, WIRE_DUMP, arguments->last_ns, &bundle,
					  NULL, error);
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
