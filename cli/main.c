#include "cli/arguments.h"
#include "cli/cli.h"
#include "cli/report/commands.h"
#include "platform/base/array.h"
#include "platform/base/spelling.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct command {
	const char *name;
	int (*run)(char **argv);
	const char *summary;
} commands[] = {
	{ "record", command_record, "Profile a command, or a running process" },
	{ "start", command_start, "Start profiling a running process, and return" },
	{ "stop", command_stop, "Stop it, and write the profile" },
	{ "dump", command_dump, "Write the profile so far, or the recent past" },
	{ "status", command_status, "Show what a process is sampling, with counters" },
	{ "list", command_list, "List JVMs, and processes that have sigwalk loaded" },
	{ "top", command_top, "Print the functions that cost most in profiles" },
	{ "convert", command_convert, "Merge profiles into pprof, folded stacks or a flame graph" },
	{ "diff", command_diff, "Compare two profiles" },
	{ "view", command_view, "Explore profiles, or a day of many processes, in the browser" },
	{ "spans", command_spans, "List the slowest requests, and where their time went" },
	{ "pauses", command_pauses, "List a JVM's collections and safepoints" },
	{ "copy", command_copy, "Copy sigwalk into a folder, as an init container does" },
};

static int print_overview(FILE *out, int status)
{
	fputs("sigwalk is a sampling profiler for JVM and native Linux processes.\n\n"
	      "Usage: sigwalk COMMAND [OPTION]...\n\nCommands:\n",
	      out);
	for (size_t i = 0; i < ARRAY_COUNT(commands); i++)
		fprintf(out, "  %-9s%s\n", commands[i].name, commands[i].summary);
	fputs("\nExamples:\n"
	      "  sigwalk record -o cpu.html -- java -jar app.jar\n"
	      "  sigwalk record -p 1234 -d 30s -o cpu.pb.gz\n\n"
	      "'sigwalk help COMMAND' explains a command, and 'sigwalk help options' the options\n"
	      "of the agent.\n",
	      out);
	return status;
}

static int print_agent_options(void)
{
	fputs("The library takes these as NAME=VALUE, without dashes, joined by commas:\n"
	      "  java -agentpath:/path/to/libsigwalk.so=out=cpu.html,interval=1ms ...\n"
	      "  LD_PRELOAD=/path/to/libsigwalk.so " OPTIONS_VARIABLE "=out=cpu.html ./server\n\n"
	      "Options:\n",
	      stdout);
	arguments_print_rows(option_table, ~(unsigned)OPTIONS_INTERNAL);
	return EXIT_SUCCESS;
}

static int run_command(char **argv)
{
	struct spelling spelling = { .typed = argv[0] };

	for (size_t i = 0; i < ARRAY_COUNT(commands); i++) {
		if (strcasecmp(argv[0], commands[i].name) == 0)
			return commands[i].run(argv);
		spelling_consider(&spelling, commands[i].name);
	}
	if (spelling.nearest)
		cli_say("unknown command '%s': did you mean '%s'?", argv[0], spelling.nearest);
	else
		cli_say("unknown command '%s': see 'sigwalk help'", argv[0]);
	return EXIT_USAGE;
}

static int dispatch(int argc, char **argv)
{
	if (argc < 1)
		return print_overview(stderr, EXIT_USAGE);
	if (strcmp(argv[0], "--version") == 0 || strcmp(argv[0], "version") == 0) {
		puts("sigwalk " SIGWALK_VERSION);
		return EXIT_SUCCESS;
	}
	if (strcmp(argv[0], "help") != 0 && strcmp(argv[0], "--help") != 0 &&
	    strcmp(argv[0], "-h") != 0)
		return run_command(argv);
	if (argc == 1)
		return print_overview(stdout, EXIT_SUCCESS);
	if (strcmp(argv[1], "options") == 0)
		return print_agent_options();
	return run_command((char *[]){ argv[1], "--help", NULL });
}

int main(int argc, char **argv)
{
	/* Whole lines, since a command that we launched shares the stream. */
	setvbuf(stderr, NULL, _IOLBF, 0);

	int status = dispatch(argc - 1, argv + 1);

	if (fflush(stdout) == 0 || status != EXIT_SUCCESS)
		return status;
	cli_say("cannot write the output: %s", strerror(errno));
	return EXIT_FAILURE;
}
