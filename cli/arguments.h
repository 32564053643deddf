/* arguments.h - the command line of the commands that profile. */
#pragma once

#include "options/table.h"

/* What a command takes besides groups of the option table. */
enum {
	TAKES_PID = 1 << 0,
	TAKES_COMMAND = 1 << 1,
	TAKES_JSON = 1 << 2,
	TAKES_LAST = 1 << 3,
};

struct syntax {
	const char *about, *examples;
	unsigned groups, takes;
};

struct arguments {
	struct options options; /* not finished */
	pid_t pid;
	bool json;
	const char *last;
	char **command;
};

/* Exits after printing the help, or what is wrong. */
void arguments_read(const struct syntax *syntax, int argc, char **argv,
		    struct arguments *arguments);
