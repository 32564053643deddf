/* groups.h - breaks the main sample type down, for `top --by`. Context: thread. */
#pragma once

#include "cli/report/mine.h"
#include "cli/report/trend.h"

struct grouping {
	enum {
		BY_NOTHING,
		BY_POOL,
		BY_SPAN,
		BY_PROCESS,
		BY_LINE,
		BY_LABEL,
		BY_TIME,
	} kind;
	const char *key; /* as it was typed; for BY_LABEL, the label's */
	int64_t step_ns; /* for BY_TIME */
};

/* False if it is neither a key nor a time of a millisecond or more. `text` must outlive it. */
bool grouping_parse(const char *text, struct grouping *grouping);
bool grouping_needs_label(const struct grouping *grouping, const char *key);

static inline bool grouping_needs_times(const struct grouping *grouping)
{
	return grouping->kind == BY_SPAN || grouping->kind == BY_TIME;
}

/* Zero it, and set `by` and marks.mine. */
struct groups {
	const struct grouping *by;
	struct mine_marks marks;
	struct frames frames;
	struct intern names;
	struct group {
		int64_t total;
		int64_t start_ns;	  /* for BY_TIME */
		struct report_frame line; /* for BY_LINE */
	} * all;			  /* by name - 1 */
	size_t capacity;
	/* By group and name: the self values of functions, or for BY_LINE what the line called. */
	struct matrix functions;
	struct trend trend;
	bool is_trend; /* of a level over time */
	bool has_key;  /* some sample has what it groups by */
};

/* Only a grouping that needs times takes profiles one by one. The others take their sum. */
int groups_add(struct groups *groups, const struct profile *profile, struct timeline_input input,
	       struct error *error);
/* Call after the last profile. It fails if no sample has the key. */
int groups_finish(struct groups *groups, struct error *error);
void groups_clear(struct groups *groups);
