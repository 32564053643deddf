/* table.h - the options, as data. */
#pragma once

#include "control/options/options.h"

enum option_kind {
	OPTION_FLAG,
	OPTION_COUNT,
	OPTION_INTERVAL, /* a time that needs its unit */
	OPTION_DURATION, /* a time; seconds if it has no unit */
	OPTION_SIZE,
	OPTION_CHOICE, /* an enum, in the order of `value` */
	OPTION_EVENTS,
	OPTION_SIGNAL,
	OPTION_TEXT,
	OPTION_SWITCH, /* a text; or a flag, which is kept as "on" or "" */
	OPTION_PATH,
	OPTION_PATTERN, /* a path with %p, %t and %e */
	OPTION_LABEL,
	OPTION_HOSTS,
	OPTION_METHODS, /* they add up */
	OPTION_CUSTOM,	/* for one command's own options: `parse` takes the text as it was typed */
};

struct option_row {
	const char *name;
	char letter;
	unsigned group; /* bits by which a command picks its rows */
	enum option_kind kind;
	size_t offset, size; /* of its field in the table's struct */
	const char *value;   /* what --help calls the value */
	const char *initial; /* the default, as a user would type it */
	uint64_t least, most;
	const char *help;
	bool is_secret; /* it names a file whose contents the process may send out */
	/* `target` is the table's struct. `text` lasts as long as the program. */
	int (*parse)(const struct option_row *row, const char *text, void *target,
		     struct error *error);
};

#define OPTION_FIELD(type, member)                                                                 \
	.offset = offsetof(type, member), .size = sizeof(((type *)0)->member)

/* The rows of struct options. Like every table, it ends with a row that has no name. */
extern const struct option_row option_table[];

/* In any letter case, with _ for -. NULL if there is none. */
const struct option_row *option_named(const struct option_row *table, const char *name);

/* The closest name, for "did you mean". NULL if none is close. */
const char *option_nearest(const char *name);
