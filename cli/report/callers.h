/* callers.h - who calls a function and what it calls, for `top --callers`. Context: thread. */
#pragma once

#include "cli/report/columns.h"

/* Zero it, and set marks.mine: the callers are then the nearest in that code. */
struct callers {
	struct mine_marks marks;
	struct frames frames;
	struct matrix matrix; /* its rows are those of enum callers_row */
	int64_t self, total;
};

/* Of the function of that very name; if there is none, of all that it matches as a pattern. */
int callers_find(struct callers *callers, const struct profile *profile, const char *name,
		 struct error *error);
/* As tables, or as further members of a JSON object. */
void callers_print(const struct callers *callers, const struct columns *columns);
void callers_clear(struct callers *callers);
