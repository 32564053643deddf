#include "cli/arguments.h"

#include "cli/cli.h"
#include "control/options/value.h"
#include "platform/base/spelling.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
	MAX_ROWS = 96
};

static const struct option_row help_table[] = {
	{ "help", 'h', 1, OPTION_FLAG, .help = "Show this" },
	{ 0 },
};

struct reader {
	const struct syntax *syntax;
	const char *command_name;
	void *own;
	struct options *options;
	/* The rows that the command takes: its own first, and those of option_table after. */
	struct option_row rows[MAX_ROWS];
	size_t own_count, count;
	char **next;
	struct error error;
};

void arguments_print_rows(const struct option_row *table, unsigned groups)
{
	char usage[64];

	for (const struct option_row *row = table; row->name; row++) {
		if (!(row->group & groups))
			continue;
		snprintf(usage, sizeof(usage), "--%s %s", row->name, row->value ?: "");
		if (row->letter)
			printf("  -%c, %-32s  %s", row->letter, usage, row->help);
		else
			printf("      %-32s  %s", usage, row->help);
		if (row->initial)
			printf(" (%s)", row->initial);
		putchar('\n');
	}
}

static _Noreturn void print_help(const struct reader *reader)
{
	printf("%s\n\nOptions:\n", reader->syntax->about);
	arguments_print_rows(reader->rows, ~0U);
	printf("\nExamples:\n%s", reader->syntax->examples);
	exit(EXIT_SUCCESS);
}

void arguments_refuse(const struct error *error)
{
	cli_say("%s", error->text);
	exit(EXIT_USAGE);
}

static void take_rows(struct reader *reader, const struct option_row *table, unsigned groups)
{
	for (const struct option_row *row = table; row && row->name; row++)
		if (row->group & groups && reader->count + 1 < MAX_ROWS)
			reader->rows[reader->count++] = *row;
}

/* A name may be cut short, while that leaves no doubt. */
static const struct option_row *row_starting_with(const struct reader *reader, const char *start)
{
	const struct option_row *found = NULL;

	for (const struct option_row *row = reader->rows; *start && row->name; row++) {
		if (strncasecmp(row->name, start, strlen(start)) != 0)
			continue;
		if (found)
			return NULL;
		found = row;
	}
	return found;
}

static const struct option_row *row_with_letter(const struct reader *reader, char letter)
{
	for (const struct option_row *row = reader->rows; letter && row->name; row++)
		if (row->letter == letter)
			return row;
	return NULL;
}

static int refuse_unknown(struct reader *reader, const char *name)
{
	const struct option_row *elsewhere = option_named(option_table, name);
	const char *hint = reader->syntax->groups ? option_nearest(name) : NULL;
	struct spelling spelling = { .typed = name };

	if (elsewhere)
		return error_set(&reader->error, EINVAL,
				 "%s does not take --%s: see 'sigwalk help %s'",
				 reader->command_name, elsewhere->name, reader->command_name);
	if (reader->syntax->groups & OPTIONS_SAMPLING && event_named(name) != EVENT_COUNT)
		return options_set(reader->options, name, NULL, &reader->error);
	for (const struct option_row *row = reader->rows; row->name; row++)
		spelling_consider(&spelling, row->name);
	if (!hint || spelling.distance == 1 || !option_named(reader->rows, hint))
		hint = spelling.nearest;
	if (hint)
		return error_set(&reader->error, EINVAL,
				 "unknown option '%.100s': did you mean '%s'?", name, hint);
	return error_set(&reader->error, EINVAL, "unknown option '%.100s': see 'sigwalk help %s'",
			 name, reader->command_name);
}

static int set(struct reader *reader, const struct option_row *row, const char *value)
{
	if (row->letter == 'h')
		print_help(reader);
	if (!value && row->value && *reader->next &&
	    (row->kind != OPTION_SWITCH || **reader->next != '-') &&
	    (reader->syntax->operands != OPERANDS_COMMAND || strcmp(*reader->next, "--") != 0))
		value = *reader->next++;
	if (row < reader->rows + reader->own_count)
		return value_set(row, value, reader->own, &reader->error);
	return options_set(reader->options, row->name, value, &reader->error);
}

static int read_option(struct reader *reader, const char *word)
{
	char name[128];
	const char *start = word + strspn(word, "-"), *equals = strchrnul(start, '=');

	snprintf(name, sizeof(name), "%.*s", (int)(equals - start), start);

	/* Java's own flags have one dash, so people type -interval too. */
	const struct option_row *row = option_named(reader->rows, name);

	if (!row && word[1] == '-' && !(reader->syntax->groups && option_named(option_table, name)))
		row = row_starting_with(reader, name);
	if (row)
		return set(reader, row, *equals ? equals + 1 : NULL);
	if (word[1] == '-' || (reader->syntax->groups && option_named(option_table, name)))
		return refuse_unknown(reader, name);
	row = row_with_letter(reader, word[1]);
	if (row)
		return set(reader, row, word[2] ? word + 2 + (word[2] == '=') : NULL);
	return error_set(&reader->error, EINVAL, "unknown option %.100s: see 'sigwalk help %s'",
			 word, reader->command_name);
}

bool arguments_is_number(const char *word)
{
	return *word && !word[strspn(word, "0123456789")];
}

char **arguments_read(const struct syntax *syntax, char **argv, void *own, struct options *options)
{
	struct reader reader = { syntax, argv[0], own, options, .next = argv + 1 };
	char **operands = argv + 1, **end = operands;
	bool takes_options = true;
	int err = 0;

	take_rows(&reader, syntax->own, syntax->own_groups);
	reader.own_count = reader.count;
	value_set_defaults(reader.rows, own);
	take_rows(&reader, option_table, syntax->groups);
	take_rows(&reader, help_table, ~0U);
	if (options)
		options_init(options);
	while (!err && *reader.next) {
		char *word = *reader.next++;

		if (takes_options && strcmp(word, "--") == 0) {
			takes_options = false;
		} else if (takes_options && word[0] == '-' && word[1]) {
			err = read_option(&reader, word);
		} else if (syntax->operands == OPERANDS_NONE) {
			err = error_set(&reader.error, EINVAL,
					"unexpected '%.100s': see 'sigwalk help %s'", word,
					argv[0]);
		} else {
			*end++ = word;
			takes_options &=
				syntax->operands != OPERANDS_COMMAND || arguments_is_number(word);
		}
	}
	if (err)
		arguments_refuse(&reader.error);
	*end = NULL;
	return operands;
}
