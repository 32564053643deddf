/* carry.h - takes the library, and those it needs, to a process that cannot see our files.
 * Context: the command line. */
#pragma once

#include "cli/attach/library_files.h"
#include "platform/os/process.h"

#include <limits.h>

struct carry {
	char path[PATH_MAX]; /* of the library, as the process sees it */
	char folder[48];     /* of the copies in its /tmp; empty if it needs none */
	struct library_files needed;
};

/* `tmp` is the process's /tmp, or -1. Call carry_remove afterwards, on failure too. */
int carry_library(const struct process *process, int tmp, const char *library, bool with_plugin,
		  struct carry *carry, struct error *error);

void carry_remove(const struct process *process, int tmp, struct carry *carry);
