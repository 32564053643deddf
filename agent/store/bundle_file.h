/* bundle_file.h - the files that a recording's profiles go to. Context: thread. */
#pragma once

#include "pprof/bundle.h"

#include <limits.h>
#include <sys/types.h>

struct bundle_target {
	const char *pattern; /* as for `out` */
	pid_t pid;
	bool needs_pid; /* the plain name belongs to another process */
	bool threads;
	unsigned format; /* as in struct options */
};

int bundle_path(const struct bundle *bundle, enum event event, const struct bundle_target *target,
		char path[PATH_MAX], struct error *error);

/* Writes a file for each event, unless they share one, and goes on after a failure. */
int bundle_save(const struct bundle *bundle, const struct bundle_target *target,
		struct error *error);
