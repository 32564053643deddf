/* job.h - one report at work: it loads and filters what its arguments choose. Context: thread. */
#pragma once

#include "cli/report/arguments.h"

/* Zero it, and set the arguments. */
struct job {
	struct report_arguments arguments;
	struct listing *given_listing; /* if set, it stands for the paths, and is not the job's */
	struct listing listings[DIFF_SIDES];
	struct profile *profiles[DIFF_SIDES];
	struct profile *unfocused[DIFF_SIDES]; /* for the page of a diff */
	struct bundle events;		       /* after job_load_events */
	bool has_spans, has_regressed;
	struct error error;
};

/* Only `diff` has sides that differ. The other commands have DIFF_OLD alone. */
struct filter *job_filter(struct job *job, enum diff_side side);
/* Of a directory with several events it takes one, and says so. */
int job_load(struct job *job, enum diff_side side);
/* Loads and filters every event of a directory that has several, if `holds_together` agrees with
 * their EVENT_BITs. Otherwise it does so for profiles[0], as for any other input. */
int job_load_events(struct job *job, bool (*holds_together)(unsigned events));
/* Leaves out --focus unless `focus`. */
int job_apply_filters(struct job *job, bool focus);
/* Fails if the filters have left nothing. */
int job_check_matched(struct job *job);
void job_clear(struct job *job);
