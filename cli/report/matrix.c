#include "cli/report/matrix.h"

#include "platform/base/array.h"

#include <stdlib.h>

bool matrix_add(struct matrix *matrix, uint32_t row, uint32_t column, int64_t value)
{
	uint32_t pair[] = { row, column };
	uint32_t id = array_reserve(matrix->cells, matrix->capacity, matrix->count + 1)
			      ? intern_add(&matrix->pairs, pair, sizeof(pair))
			      : 0;

	if (id > matrix->count)
		matrix->cells[matrix->count++] = (struct matrix_cell){ row, column, 0 };
	if (id)
		matrix->cells[id - 1].value += value;
	return id;
}

int64_t matrix_get(const struct matrix *matrix, uint32_t row, uint32_t column)
{
	uint32_t pair[] = { row, column }, id = intern_find(&matrix->pairs, pair, sizeof(pair));

	return id ? matrix->cells[id - 1].value : 0;
}

static int compare_cells(const void *left, const void *right)
{
	const struct matrix_cell *a = left, *b = right;

	if (a->row != b->row)
		return a->row < b->row ? -1 : 1;
	if (llabs(a->value) != llabs(b->value))
		return llabs(a->value) > llabs(b->value) ? -1 : 1;
	return (a->column > b->column) - (a->column < b->column);
}

void matrix_sort(struct matrix *matrix)
{
	intern_clear(&matrix->pairs);
	if (matrix->count)
		qsort(matrix->cells, matrix->count, sizeof(*matrix->cells), compare_cells);
}

const struct matrix_cell *matrix_row(const struct matrix *matrix, uint32_t row, size_t *count)
{
	size_t first = 0, end = matrix->count;

	while (first < end) {
		size_t middle = first + (end - first) / 2;

		if (matrix->cells[middle].row < row)
			first = middle + 1;
		else
			end = middle;
	}
	for (*count = 0;
	     first + *count < matrix->count && matrix->cells[first + *count].row == row;)
		++*count;
	return *count ? &matrix->cells[first] : NULL;
}

void matrix_clear(struct matrix *matrix)
{
	intern_clear(&matrix->pairs);
	free(matrix->cells);
	*matrix = (struct matrix){ 0 };
}
