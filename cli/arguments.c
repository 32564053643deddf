#include "cli/arguments.h"

#include "base/array.h"
#include "base/spelling.h"
#include "cli/cli.h"
#include "options/units.h"
#include "os/clock.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static const struct extra {
	const char *name;
	char letter;
	unsigned bit;
	const char *value, *help;
} extras[] = {
	{ "pid", 'p', TAKES_PID, "PID", "The running process" },
	{ "last", 0, TAKES_LAST, "TIME", "This much of the past, from a process that keeps it" },
	{ "json", 0, TAKES_JSON, NULL, "Print JSON" },
};

struct reader {
	const struct syntax *syntax;
	struct arguments *arguments;
	const char *command_name;
	char **next;
	struct error error;
};

static void print_help(const struct syntax *syntax)
{
	printf("%s\n\nOptions:\n", syntax->about);
	for (const struct extra *extra = extras; extra < extras + ARRAY_COUNT(extras); extra++)
		if (syntax->takes & extra->bit)
			option_print_row(&(struct option_row){ extra->name, extra->letter,
							       .value = extra->value,
							       .help = extra->help },
					 stdout);
	option_print_help(syntax->groups, stdout);
	option_print_row(&(struct option_row){ "help", 'h', .help = "Show this" }, stdout);
	printf("\nExamples:\n%s", syntax->examples);
}

static int set_extra(struct reader *reader, const struct extra *extra, const char *value)
{
	struct arguments *arguments = reader->arguments;
	uint64_t span;
	char *end;

	if (extra->bit == TAKES_JSON) {
		arguments->json = true;
	} else if (!value) {
		return error_set(&reader->error, EINVAL, "--%s needs a value", extra->name);
	} else if (extra->bit == TAKES_LAST) {
		arguments->last = value;
		if (!units_parse_time(value, SECOND, &span) || span == 0)
			return error_set(&reader->error, EINVAL,
					 "bad value '%.100s' for last: expected a time, such as 5m",
					 value);
	} else {
		long pid = strtol(value, &end, 10);

		if (end[strspn(end, " \r\n")] || pid <= 0 || pid > INT_MAX)
			return error_set(&reader->error, EINVAL,
					 "bad value '%.100s' for pid: expected one process id",
					 value);
		arguments->pid = (pid_t)pid;
	}
	return 0;
}

static const char *take_value(struct reader *reader, const char *attached)
{
	if (attached || !*reader->next || strcmp(*reader->next, "--") == 0)
		return attached;
	return *reader->next++;
}

static int read_named(struct reader *reader, const char *name, const char *attached)
{
	const struct option_row *row = option_named(name);
	struct spelling spelling = { .typed = name };

	if (row && !(row->group & reader->syntax->groups))
		return error_set(&reader->error, EINVAL,
				 "%s does not take --%s: see 'sigwalk help %s'",
				 reader->command_name, row->name, reader->command_name);
	if (row)
		return options_set(&reader->arguments->options, name,
				   row->value ? take_value(reader, attached) : attached,
				   &reader->error);
	for (const struct extra *extra = extras; extra < extras + ARRAY_COUNT(extras); extra++) {
		if (!(extra->bit & reader->syntax->takes))
			continue;
		if (strcasecmp(name, extra->name) == 0)
			return set_extra(reader, extra,
					 extra->value ? take_value(reader, attached) : NULL);
		spelling_consider(&spelling, extra->name);
	}
	if (spelling.nearest && spelling.distance == 1)
		return error_set(&reader->error, EINVAL,
				 "unknown option '%.100s': did you mean '%s'?", name,
				 spelling.nearest);
	return options_set(&reader->arguments->options, name, NULL, &reader->error);
}

static const char *name_of_letter(char letter)
{
	for (const struct option_row *row = option_table; row->name; row++)
		if (row->letter == letter)
			return row->name;
	for (size_t i = 0; i < ARRAY_COUNT(extras); i++)
		if (extras[i].letter == letter)
			return extras[i].name;
	return NULL;
}

static int read_option(struct reader *reader, const char *word)
{
	char name[128];
	const char *start = word + strspn(word, "-"), *equals = strchrnul(start, '=');

	snprintf(name, sizeof(name), "%.*s", (int)(equals - start), start);
	/* Java's own flags have one dash, so people type -interval too. */
	if (word[1] == '-' || option_named(name) || strcmp(name, "pid") == 0)
		return read_named(reader, name, *equals ? equals + 1 : NULL);
	if (!word[1] || !name_of_letter(word[1]))
		return error_set(&reader->error, EINVAL,
				 "unknown option '%.100s': see 'sigwalk help %s'", word,
				 reader->command_name);
	return read_named(reader, name_of_letter(word[1]),
			  word[2] ? word + 2 + (word[2] == '=') : NULL);
}

static int read_words(struct reader *reader)
{
	struct arguments *arguments = reader->arguments;
	unsigned takes = reader->syntax->takes;
	int err = 0;

	while (!err && *reader->next && !arguments->command) {
		const char *word = *reader->next++;

		if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
			print_help(reader->syntax);
			exit(EXIT_SUCCESS);
		}
		if (takes & TAKES_COMMAND && strcmp(word, "--") == 0)
			arguments->command = *reader->next ? reader->next : NULL;
		else if (*word == '-')
			err = read_option(reader, word);
		else if (takes & TAKES_COMMAND)
			arguments->command = reader->next - 1;
		else
			err = error_set(&reader->error, EINVAL,
					"unexpected '%.100s': see 'sigwalk help %s'", word,
					reader->command_name);
	}
	if (!err && takes & TAKES_PID && !arguments->pid == !arguments->command)
		err = error_set(&reader->error, EINVAL, "%s needs %s", reader->command_name,
				takes & TAKES_COMMAND ? "either -p PID or -- COMMAND"
						      : "-p PID: see 'sigwalk list'");
	return err;
}

void arguments_read(const struct syntax *syntax, int argc, char **argv, struct arguments *arguments)
{
	struct reader reader = { syntax, arguments, argv[0], .next = argv + 1 };

	(void)argc;
	memset(arguments, 0, sizeof(*arguments));
	options_init(&arguments->options);
	if (read_words(&reader)) {
		cli_say("%s", reader.error.text);
		exit(EXIT_USAGE);
	}
}
