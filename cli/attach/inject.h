/* inject.h - loads the library into any dynamically linked process, by ptrace.
 *
 * A thread of the process is borrowed at a safe point, only to start another. That one calls the
 * loader, so it can wait for the loader's lock as any thread would. */
#pragma once

#include "platform/os/process.h"

/* Context: the command line. A detached helper does the work, so the caller may be killed at any
 * moment. `library` is a path as the process sees them. */
int inject_by_helper(struct process *process, const char *library, struct error *error);

/* Context: the helper. It gives up looking for a safe point once `is_wanted` is false. */
int inject(struct process *process, const char *library, bool (*is_wanted)(void),
	   struct error *error);

#define INJECT_INSTEAD                                                                             \
	"start it with 'sigwalk record --', or with LD_PRELOAD=/path/to/libsigwalk.so "            \
	"SIGWALK_OPTIONS=idle"
