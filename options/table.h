/* table.h - the options, as data. */
#pragma once

#include "options/options.h"

enum option_kind {
	OPTION_FLAG,
	OPTION_COUNT,
	OPTION_INTERVAL, /* a time that needs its unit */
	OPTION_SPAN,	 /* a time; seconds if it has no unit */
	OPTION_SIZE,
	OPTION_CHOICE, /* an enum, in the order of `value` */
	OPTION_EVENTS,
	OPTION_SIGNAL,
	OPTION_TEXT,
	OPTION_PATH,
	OPTION_PATTERN, /* a path with %p, %t and %e */
	OPTION_LABEL,
};

enum option_group {
	OPTIONS_OUTPUT = 1 << 0,
	OPTIONS_SAMPLING = 1 << 1,
	OPTIONS_CONTINUOUS = 1 << 2,
	OPTIONS_LOADING = 1 << 3,
	OPTIONS_INTERNAL = 1 << 4,
};

struct option_row {
	const char *name;
	char letter;
	enum option_group group;
	enum option_kind kind;
	size_t offset, size; /* of its field in struct options */
	const char *value;   /* what --help calls the value */
	const char *initial; /* the default, as a user would type it */
	uint64_t least, most;
	const char *help;
};

/* Ends with a row that has no name. */
extern const struct option_row option_table[];

/* In any letter case, with _ for -. NULL if there is none. */
const struct option_row *option_named(const char *name);

/* The closest name, for "did you mean". NULL if none is close. */
const char *option_nearest(const char *name);

/* For --help: one option, or those of some groups. */
void option_print_row(const struct option_row *row, FILE *out);
void option_print_help(unsigned groups, FILE *out);
