/* process_arguments.h - the command lines of the commands that profile. */
#pragma once

#include "cli/arguments.h"
#include "cli/family.h"

#include <sys/types.h>

/* The groups of process_rows. */
enum {
	TAKES_PID = 1 << 0,
	TAKES_JSON = 1 << 1,
	TAKES_LAST = 1 << 2,
	TAKES_ID = 1 << 3,
	RECORDS = 1 << 4,
	WRITES = 1 << 5,
};

extern const struct option_row process_rows[];

struct arguments {
	struct options options; /* not finished */
	pid_t pid;
	unsigned id; /* of a recording; zero for the newest */
	bool json, collects;
	struct family_style style;
	uint64_t last_ns;
	char **command; /* NULL if there is none */
};

/* Exits after printing the help, or what is wrong. */
void process_arguments_read(const struct syntax *syntax, char **argv, struct arguments *arguments);
