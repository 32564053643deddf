/* inputs.h - turns the files and directories of a command line into one profile. */
#pragma once

#include "cli/report/filter.h"
#include "cli/report/listing.h"
#include "cli/report/moment.h"
#include "cli/report/timeline.h"

/* Which of the profiles count. Zeroed, all do. */
struct input_choice {
	bool has_event, adds_lines, blames;
	enum event event;
	const char *event_name; /* instead, as JFR or perf names it */
	/* These choose samples; where there are no times, any profile that overlaps. */
	struct moment from, to;
	uint64_t last_ns; /* instead of `from`: this long before `to`, or the chosen processes' end
			   */
	bool without_times; /* the result needs none, but for what `span_filter` asks of them */
	bool weighs_stacks; /* describe_stack_weight must work on the result all the same */
	struct filter *span_filter;  /* will be applied to the result; NULL if it picks no spans */
	const char *type;	     /* becomes the main sample type */
	const char *unit;	     /* of inputs that only count samples, as folded stacks do */
	const char *output;	     /* is no input, though it may be in a directory that is */
	const struct filter *filter; /* tells which processes are asked for; may be NULL */
	struct label_needs labels;
	/* If set, it sees each profile that is added, cut to the chosen time and with its times. */
	int (*observe)(const struct profile *profile, struct timeline_input input, void *context,
		       struct error *error);
	bool (*is_cancelled)(const void *observer); /* asked between files; may be NULL */
	void *observer;
	size_t most_files_with_times; /* with more, as if `without_times`; zero for no limit */
};

/* "-" is standard input. The duration is the time that the inputs cover, less any gaps. */
int report_inputs_load(struct listing *listing, const struct input_choice *choice,
		       struct profile **profile, struct error *error);
/* Of several EVENT_BITs, the first that has the sample type, which may be NULL; else the first. */
enum event report_inputs_main_event(unsigned events, const char *type);
/* Makes it the main sample type, unless `name` is NULL. */
int report_inputs_choose_type(struct profile *profile, const char *name, struct error *error);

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
