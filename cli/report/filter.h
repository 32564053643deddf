/* filter.h - picks samples by their frames, labels and spans. Context: thread. */
#pragma once

#include "pprof/profile.h"
#include "pprof/spans.h"

enum filter_kind {
	FILTER_FOCUS,  /* some frame matches */
	FILTER_IGNORE, /* no frame matches */
	FILTER_THREAD, /* the thread's name matches */
	FILTER_LABEL,  /* KEY=PATTERN matches a whole value */
	FILTER_SPAN,   /* a span around it has a matching name, or that very trace id */
};

/* Zeroed, it keeps everything. Rules of one kind, or for one label, are alternatives. */
struct filter {
	struct filter_rule *rules;
	size_t count;
	bool has_slower_than; /* a span around it, that same one for FILTER_SPAN, took longer */
	uint64_t slower_than_ns;
	bool threads, stable_names; /* names also match as a report with these shows them */
	bool adds_apart; /* rules added with this set are no alternatives to those added without */
	bool leaves_spans; /* filter_apply leaves the rules for spans to filter_passes_span */
	int64_t joined_ns; /* set if spans up to this long were joined, so that they cannot pass */
};

static inline bool filter_is_empty(const struct filter *filter)
{
	return !filter->count && !filter->has_slower_than;
}

/* `text` must outlive the filter. */
int filter_add(struct filter *filter, enum filter_kind kind, const char *text, struct error *error);
/* Replaces the profile with the part of it that passes, leaving out FILTER_FOCUS unless `focus`. */
int filter_apply(struct filter *filter, bool focus, struct profile **profile, struct error *error);
/* Any label, if `key` is NULL. */
bool filter_asks_for_label(const struct filter *filter, const char *key);
/* Whether there are rules about the labels of the profile's process, and that passes them. */
bool filter_chooses_process(const struct filter *filter, const struct profile *profile);
/* Leaves of the profile's times and spans only what filter_apply needs in order to pick the same
 * samples, though more profiles be merged in first. False when out of memory. */
bool filter_settle_spans(struct filter *filter, struct profile *profile);
bool filter_picks_spans(const struct filter *filter);
/* By its own name and duration, whatever is around it. */
bool filter_passes_span(struct filter *filter, const struct spans *spans, uint32_t number);
int filter_explain_no_spans(struct error *error);
/* Tells `filter` what the same rules of another have found, for filter_check_patterns. */
void filter_pool_findings(struct filter *filter, const struct filter *other);
/* After filter_apply: fails for a pattern that is no regular expression and matched no text. */
int filter_check_patterns(const struct filter *filter, struct error *error);
void filter_clear(struct filter *filter);
