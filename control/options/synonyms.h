/* synonyms.h - async-profiler's options, in our terms. Context: thread. */
#pragma once

#include "control/options/options.h"

/* A list of options that is being read, with what has a meaning only once all of it is known. */
struct synonyms {
	struct options *options;
	unsigned added_events;
	char bare_interval[24]; /* its unit is that of the event */
};

/* As options_set, in either profiler's words. Ours win. */
int synonyms_set(struct synonyms *list, const char *name, const char *value, struct error *error);
int synonyms_finish(struct synonyms *list, struct error *error);

/* Such an option must be set before `out`. */
bool synonyms_names_format(const char *name);
/* NULL unless we have the same option under another name. */
const char *synonyms_our_name(const char *name);
