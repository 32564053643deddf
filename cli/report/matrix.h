/* matrix.h - sums by pairs of ids, such as a group and a function. Context: thread. */
#pragma once

#include "platform/base/intern.h"

#include <stdbool.h>

struct matrix_cell {
	uint32_t row, column;
	int64_t value;
};

/* A zeroed one is empty. */
struct matrix {
	struct intern pairs;
	struct matrix_cell *cells;
	size_t count, capacity;
};

/* False when out of memory. */
bool matrix_add(struct matrix *matrix, uint32_t row, uint32_t column, int64_t value);
int64_t matrix_get(const struct matrix *matrix, uint32_t row, uint32_t column);
/* Orders the cells by row, and then the largest first. Afterwards only matrix_row finds them. */
void matrix_sort(struct matrix *matrix);
/* The first of the row's `*count` cells. */
const struct matrix_cell *matrix_row(const struct matrix *matrix, uint32_t row, size_t *count);
void matrix_clear(struct matrix *matrix);
