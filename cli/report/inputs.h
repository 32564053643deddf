/* inputs.h - turns the files and directories of a command line into one profile. */
#pragma once

#include "cli/report/moment.h"
#include "pprof/profile.h"

/* Which of the profiles count. Zeroed, all do. */
struct input_choice {
	bool has_event, adds_lines, without_times;
	enum event event;
	const char *event_name; /* instead, as JFR or perf names it */
	/* These choose samples; where there are no times, any profile that overlaps. */
	struct moment from, to;
	const char *type;   /* becomes the main sample type */
	const char *unit;   /* of inputs that only count samples, as folded stacks do */
	const char *output; /* is no input, though it may be in a directory that is */
};

/* "-" is standard input. The duration is the time that the inputs cover, less any gaps. */
int report_inputs_load(char *const *paths, size_t count, const struct input_choice *choice,
		       struct profile **profile, struct error *error);
