#include "cli/report/columns.h"

#include "formats/describe.h"
#include "platform/base/text.h"

#include <inttypes.h>
#include <string.h>

int columns_width(const struct columns *columns)
{
	return columns->style->exact ? 14 : 9;
}

void columns_print_heading(const struct columns *columns, const char *name)
{
	fprintf(columns->out, "%*s %6s%% ", columns_width(columns), name, name);
}

void columns_print_bare(const struct columns *columns, int64_t value, bool is_change)
{
	struct quantity quantity = describe_quantity((double)value, columns->unit);
	char text[sizeof(quantity.text) + 1];

	if (columns->style->exact)
		snprintf(quantity.text, sizeof(quantity.text), "%" PRId64, value);
	snprintf(text, sizeof(text), "%s%s", is_change && value > 0 ? "+" : "", quantity.text);
	fprintf(columns->out, "%*s", columns_width(columns), text);
}

void columns_print_value(const struct columns *columns, int64_t value)
{
	columns_print_bare(columns, value, false);
	fprintf(columns->out, " %6.2f%% ", 100 * (double)value / (double)columns->whole);
}

void columns_print_rest(const struct columns *columns, size_t count)
{
	if (count > columns->style->rows)
		fprintf(columns->out, "... and %zu more; -n 0 lists them all\n",
			count - columns->style->rows);
}

void columns_print_callee(const struct columns *columns, const struct frames *frames,
			  const struct matrix *calls, uint32_t row, int64_t self)
{
	size_t count;
	const struct matrix_cell *largest = matrix_row(calls, row, &count);
	double percent = largest && self ? 100 * (double)largest->value / (double)self : 0;

	if (largest && percent >= 1) {
		fprintf(columns->out, "  (%.0f%% in ", percent);
		text_print(columns->out, frames_text(frames, largest->column));
		fputc(')', columns->out);
	}
	fputc('\n', columns->out);
}

void columns_print_json(const struct columns *columns, const struct frames *frames,
			const struct matrix *matrix, uint32_t row)
{
	size_t count;
	const struct matrix_cell *cells = matrix_row(matrix, row, &count);

	fputc('[', columns->out);
	for (size_t i = 0; i < count && i < columns->style->rows; i++) {
		fputs(i ? ", {\"name\": " : "{\"name\": ", columns->out);
		text_print_json(columns->out, frames_text(frames, cells[i].column));
		fprintf(columns->out, ", \"total\": %" PRId64 "}", cells[i].value);
	}
	fputc(']', columns->out);
}
