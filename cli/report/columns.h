/* columns.h - the values and shares in the tables of `top`. Context: thread. */
#pragma once

#include "cli/report/ranking.h"

#include <stdio.h>

struct columns {
	const struct ranking_style *style;
	const char *unit;
	int64_t whole; /* what shares are of */
	FILE *out;
};

/* The heading of a value and its share, and one of each. Both end in a space. */
void columns_print_heading(const struct columns *columns, const char *name);
void columns_print_value(const struct columns *columns, int64_t value);
/* The value alone, with a plus if it is a change. */
void columns_print_bare(const struct columns *columns, int64_t value, bool is_change);
int columns_width(const struct columns *columns);
/* Says how many of `count` rows the limit has left out, if any. */
void columns_print_rest(const struct columns *columns, size_t count);
/* Ends a line of one's own code with the largest of what it called, and that one's part of `self`.
 */
void columns_print_callee(const struct columns *columns, const struct frames *frames,
			  const struct matrix *calls, uint32_t row, int64_t self);
/* A row's cells as a JSON array of objects with `name` and `total`. */
void columns_print_json(const struct columns *columns, const struct frames *frames,
			const struct matrix *matrix, uint32_t row);
