/* arguments.h - reads the command line of every command. */
#pragma once

#include "control/options/table.h"

struct syntax {
	const char *about, *examples;
	unsigned groups; /* of option_table */
	/* The command's own options: those rows whose group has a bit of `own_groups`. */
	const struct option_row *own;
	unsigned own_groups;
	enum {
		OPERANDS_NONE,
		OPERANDS_ANYWHERE, /* options may follow them */
		OPERANDS_COMMAND,  /* the first one ends the options, unless it is a number */
	} operands;
};

/* `own` and `options` are the structs of the two tables; either may be NULL if it is not used.
 * Returns the operands, which end with NULL. Exits after printing the help, or what is wrong. */
char **arguments_read(const struct syntax *syntax, char **argv, void *own, struct options *options);

bool arguments_is_number(const char *word);

/* Says what is wrong with the command line, and exits. */
_Noreturn void arguments_refuse(const struct error *error);

/* Prints the rows of some groups, as in --help. */
void arguments_print_rows(const struct option_row *table, unsigned groups);
