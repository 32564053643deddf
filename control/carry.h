/* carry.h - takes the library, and those it needs, to a process that cannot see our files.
 * Context: the command line. */
#pragma once

#include "control/process.h"

#include <limits.h>

/* The library opens these on first use, when the copies are gone. Each needs those before it. */
#define CARRY_LATE_LIBRARIES "liblzma.so.5", "libunwind.so.8", "libunwind-x86_64.so.8"

struct carry {
	char path[PATH_MAX]; /* of the library, as the process sees it */
	char folder[48];     /* of the copies in its /tmp; empty if it needs none */
};

/* `tmp` is the process's /tmp. Call carry_remove afterwards, on failure too. */
int carry_library(const struct process *process, int tmp, const char *library, struct carry *carry,
		  struct error *error);

void carry_remove(const struct process *process, int tmp, struct carry *carry);
