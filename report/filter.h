/* filter.h - picks samples by their frames and labels. Context: thread. */
#pragma once

#include "pprof/profile.h"

enum filter_kind {
	FILTER_FOCUS,  /* some frame matches */
	FILTER_IGNORE, /* no frame matches */
	FILTER_THREAD, /* the thread's name matches */
	FILTER_LABEL,  /* KEY=PATTERN matches a whole value */
};

/* Zeroed, it keeps everything. Rules of one kind, or for one label, are alternatives. */
struct filter {
	struct filter_rule *rules;
	size_t count;
};

/* `text` must outlive the filter. */
int filter_add(struct filter *filter, enum filter_kind kind, const char *text, struct error *error);
/* Replaces the profile with the part of it that passes, leaving out FILTER_FOCUS unless `focus`. */
int filter_apply(const struct filter *filter, bool focus, struct profile **profile,
		 struct error *error);
void filter_clear(struct filter *filter);
