/* ranking.h - self and total values by function, for one profile or two. Context: thread. */
#pragma once

#include "cli/report/matrix.h"
#include "cli/report/mine.h"
#include "formats/comparison.h"

struct ranking_row {
	uint32_t name;
	uint32_t last_sample; /* so that recursion counts once */
	int64_t self[DIFF_SIDES], total[DIFF_SIDES];
};

/* Starts zeroed. Rows are in the order of frames.texts until the caller sorts them. */
struct ranking {
	struct frames frames;
	struct ranking_row *rows;
	size_t count, capacity;
	/* If it is asked for, only the user's code has rows, and self values include what that
	 * called outside it. `calls` has those, by the two names. */
	struct mine_marks marks;
	struct matrix calls;
};

/* How a table of a ranking is printed. */
struct ranking_style {
	size_t rows; /* at most */
	bool by_total;
	bool json;
	bool exact; /* values as they are in the file, without units */
};

/* Adds the profile's main sample type. False when out of memory. */
bool ranking_add(struct ranking *ranking, const struct profile *profile, size_t side);
void ranking_clear(struct ranking *ranking);

/* What the profiler missed is no function's cost. */
bool ranking_is_missed_time(const char *name);
