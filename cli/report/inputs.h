/* inputs.h - turns the files and directories of a command line into one profile. */
#pragma once

#include "cli/report/filter.h"
#include "cli/report/moment.h"
#include "pprof/model.h"

/* Which of the profiles count. Zeroed, all do. */
struct input_choice {
	bool has_event, adds_lines, blames;
	enum event event;
	const char *event_name; /* instead, as JFR or perf names it */
	/* These choose samples; where there are no times, any profile that overlaps. */
	struct moment from, to;
	bool without_times; /* the result needs none, but for what `span_filter` asks of them */
	bool weighs_stacks; /* describe_stack_weight must work on the result all the same */
	struct filter *span_filter; /* will be applied to the result; NULL if it picks no spans */
	const char *type;	    /* becomes the main sample type */
	const char *unit;	    /* of inputs that only count samples, as folded stacks do */
	const char *output;	    /* is no input, though it may be in a directory that is */
};

/* "-" is standard input. The duration is the time that the inputs cover, less any gaps. */
int report_inputs_load(char *const *paths, size_t count, const struct input_choice *choice,
		       struct profile **profile, struct error *error);

/* Takes the profiles one by one, whatever their events, with their spans and pauses. */
struct input_reader {
	/* It may replace the profile. */
	int (*take)(struct profile **profile, void *context, struct error *error);
	void *context;
	int64_t margin_ns; /* it gets samples from this far outside the chosen times too */
	struct time_range *time_range; /* receives those times, before the first profile */
};

int report_inputs_read(char *const *paths, size_t count, const struct input_choice *choice,
		       const struct input_reader *reader, struct error *error);
