#include "cli/process_arguments.h"

#include "cli/process_name.h"
#include "control/options/value.h"
#include "platform/os/clock.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FIELD(member) OPTION_FIELD(struct arguments, member)

static int parse_pid(const struct option_row *row, const char *text, void *arguments,
		     struct error *error)
{
	char *end;
	long pid = strtol(text, &end, 10);

	if (end[strspn(end, " \r\n")]) {
		char name[PATH_MAX];

		snprintf(name, sizeof(name), "%s", text);

		int err = process_name_find(value_trim(name), &((struct arguments *)arguments)->pid,
					    error);

		if (err != -ESRCH || !(isdigit((unsigned char)*text) || *text == '-'))
			return err;
		pid = 0;
	}
	if (pid <= 0 || pid > INT_MAX)
		return value_refuse(row, text, "one process id, or a name", error);
	((struct arguments *)arguments)->pid = (pid_t)pid;
	return 0;
}

const struct option_row process_rows[] = {
	{ "pid", 'p', TAKES_PID, OPTION_CUSTOM, .value = "PID",
	  .help = "The running process, or its program or main class", .parse = parse_pid },
	{ "id", 0, TAKES_ID, OPTION_COUNT, FIELD(id), "ID", .least = 1, .most = INT_MAX,
	  .help = "The recording, as start and status name it; else the newest" },
	{ "last", 0, TAKES_LAST, OPTION_DURATION, FIELD(last_ns), "TIME", .least = 1,
	  .most = UINT64_MAX, .help = "This much of the past, from a process that keeps it" },
	{ "gc", 0, TAKES_ID, OPTION_FLAG, FIELD(collects),
	  .help = "Have the JVM collect its garbage first, for what alloc has in use" },
	{ "merge", 0, RECORDS, OPTION_FLAG, FIELD(style.merges),
	  .help = "One profile of the command and all its children" },
	{ "lines", 0, WRITES, OPTION_FLAG, FIELD(style.adds_lines), .initial = "on",
	  .help = "Give native frames their lines and inlined calls; --lines=off does not" },
	{ "json", 0, TAKES_JSON, OPTION_FLAG, FIELD(json), .help = "Print JSON" },
	{ 0 },
};

/* The id may also stand alone. */
static int read_id(char **operands, struct arguments *arguments, struct error *error)
{
	if (*operands && (arguments->id || operands[1]))
		return error_set(error, EINVAL, "unexpected '%.100s': name one recording",
				 operands[!arguments->id]);
	return *operands ? value_set(option_named(process_rows, "id"), *operands, arguments, error)
			 : 0;
}

void process_arguments_read(const struct syntax *syntax, char **argv, struct arguments *arguments)
{
	bool takes_command = syntax->operands == OPERANDS_COMMAND, has_separator = false;
	struct error error;

	memset(arguments, 0, sizeof(*arguments));
	for (char **word = argv; *word; word++)
		has_separator |= strcmp(*word, "--") == 0;

	char **operands = arguments_read(syntax, argv, arguments, &arguments->options);
	int err = takes_command ? 0 : read_id(operands, arguments, &error);

	if (takes_command && *operands && !has_separator && !operands[1] && !arguments->pid &&
	    arguments_is_number(*operands))
		err = value_set(option_named(process_rows, "pid"), *operands, arguments, &error);
	else if (takes_command && *operands)
		arguments->command = operands;
	if (!err && syntax->own_groups & TAKES_PID && !arguments->pid == !arguments->command)
		err = error_set(&error, EINVAL, "%s needs %s", argv[0],
				takes_command ? "either -p PID or -- COMMAND"
					      : "-p PID: see 'sigwalk list'");
	if (err)
		arguments_refuse(&error);
}
