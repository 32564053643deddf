/* pattern.h - the value of `out`: a path in which %p, %t and %e stand for the process, the time
 * and the event. Context: thread. */
#pragma once

#include "platform/base/error.h"
#include "platform/base/event.h"

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

struct pattern_values {
	pid_t pid;
	time_t time;
	enum event event;
	/* These go before the ending if the pattern has no place for them. */
	bool needs_pid, needs_event;
};

/* Checks the % signs and the ending. */
int pattern_check(const char *pattern, struct error *error);
int pattern_check_signs(const char *pattern, struct error *error);

/* True if it holds %`letter`. */
bool pattern_has(const char *pattern, char letter);

/* Whether several EVENT_BITs all go to one file. */
bool pattern_joins(const char *pattern, unsigned events);
int pattern_expand(const char *pattern, const struct pattern_values *values, char path[PATH_MAX],
		   struct error *error);

/* Tries the directory, so that a mistake shows before the recording and not after it. */
int pattern_check_writable(const char *pattern, pid_t pid, unsigned events, struct error *error);
