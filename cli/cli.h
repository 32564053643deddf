/* cli.h - the commands, and what they share. */
#pragma once

#include "platform/base/error.h"

#include <limits.h>

enum {
	EXIT_USAGE = 2,
	EXIT_REGRESSION = 3,
};

/* argv[0] is the command's name. Each answers --help, and returns the exit status. */
int command_record(char **argv);
int command_start(char **argv);
int command_stop(char **argv);
int command_status(char **argv);
int command_dump(char **argv);
int command_list(char **argv);
int command_copy(char **argv);
int command_view(char **argv);

/* Prints "sigwalk: ..." on stderr, as one harmless line. */
void cli_say(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* The exit status for `err`, after saying what went wrong. */
int cli_status(int err, const struct error *error);

/* A descriptor from which Ctrl-C and the like are read, as by signalfd. They no longer end us. */
int cli_take_interrupts(void);

/* The libsigwalk.so that was built or installed with this program. */
int cli_find_library(char path[PATH_MAX], struct error *error);
/* Likewise sigwalk.jar. */
int cli_find_jar(char path[PATH_MAX], struct error *error);
