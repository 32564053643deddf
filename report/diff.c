#include "report/diff.h"

#include "base/text.h"
#include "report/describe.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct table {
	struct ranking ranking;
	const struct ranking_style *style;
	const char *unit;
	double scale, whole;
	double sample_weights[RANKING_SIDES]; /* the old one scaled */
};

/* Zero if it is only the rounding of the scale. */
static double change_of(const struct table *table, const int64_t values[RANKING_SIDES])
{
	double change = (double)values[DIFF_NEW] - (double)values[DIFF_OLD] * table->scale;

	return fabs(change) > 1e-12 * fabs((double)values[DIFF_NEW]) ? change : 0;
}

/* Sample counts are near enough Poisson. Were nothing changed, both sides would have the value
 * that their samples give when pooled. */
static bool is_beyond_noise(const struct table *table, const int64_t values[RANKING_SIDES])
{
	double variance =
		fabs((double)values[DIFF_OLD]) * table->scale * table->sample_weights[DIFF_NEW] +
		fabs((double)values[DIFF_NEW]) * table->sample_weights[DIFF_OLD];

	return fabs(change_of(table, values)) > DIFF_SIGMAS * sqrt(variance);
}

static bool stands_out(const struct table *table, const struct ranking_row *row)
{
	return is_beyond_noise(table, row->self) || is_beyond_noise(table, row->total);
}

static int larger_first(double a, double b)
{
	return (fabs(a) < fabs(b)) - (fabs(a) > fabs(b));
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct ranking_row *a = left, *b = right;
	const struct table *table = context;
	const struct frames *frames = &table->ranking.frames;
	int by_self = larger_first(change_of(table, a->self), change_of(table, b->self));
	int by_total = larger_first(change_of(table, a->total), change_of(table, b->total));
	int order = table->style->by_total ? by_total ?: by_self : by_self ?: by_total;

	return order ?: strcmp(frames_text(frames, a->name), frames_text(frames, b->name));
}

static int column_width(const struct table *table)
{
	return table->style->exact ? 14 : 9;
}

static void print_values(const struct table *table, const int64_t values[RANKING_SIDES], FILE *out)
{
	const char *unit = table->style->exact ? "" : table->unit;

	fprintf(out, "%+7.2f%% %*s %*s  ", 100 * change_of(table, values) / table->whole,
		column_width(table),
		describe_quantity((double)values[DIFF_OLD] * table->scale, unit).text,
		column_width(table), describe_quantity((double)values[DIFF_NEW], unit).text);
}

static void print_heading(const struct table *table, const char *title, FILE *out)
{
	int width = column_width(table);

	fprintf(out, "\n%s\n%8s %*s %*s  %8s %*s %*s  function\n", title, "self", width, "old",
		width, "new", "total", width, "old", width, "new");
}

/* Prints up to `room` of the rows that stand out, or of those that do not. Returns how many. */
static size_t print_section(const struct table *table, bool outstanding, size_t room, FILE *out)
{
	size_t printed = 0;

	for (size_t i = 0; i < table->ranking.count && printed < room; i++) {
		const struct ranking_row *row = &table->ranking.rows[i];

		if (stands_out(table, row) != outstanding ||
		    (change_of(table, row->self) == 0 && change_of(table, row->total) == 0))
			continue;
		if (!printed++)
			print_heading(
				table,
				outstanding ? "Largest changes:" : "Within sampling noise:", out);
		print_values(table, row->self, out);
		print_values(table, row->total, out);
		text_print(out, frames_text(&table->ranking.frames, row->name));
		if (outstanding && (!row->total[DIFF_OLD] || !row->total[DIFF_NEW]))
			fputs(row->total[DIFF_NEW] ? " (new)" : " (gone)", out);
		fputc('\n', out);
	}
	return printed;
}

static void print_table(struct table *table, const struct diff *diff, FILE *out)
{
	size_t room = table->style->rows;

	for (size_t side = 0; side < RANKING_SIDES; side++) {
		fputs(side == DIFF_OLD ? "old: " : "new: ", out);
		text_print(out, diff->titles[side]);
		fputc('\n', out);
		describe_profile(diff->profiles[side], "     ", out);
	}
	if (table->scale != 1)
		fprintf(out, "Old values are multiplied by %.4g, to the same %s. ", table->scale,
			diff->scaled_to);
	fputs("Changes are shares of the whole.\n", out);
	if (table->ranking.count)
		qsort_r(table->ranking.rows, table->ranking.count, sizeof(*table->ranking.rows),
			compare_rows, table);

	size_t printed = print_section(table, true, room, out);

	if (!printed)
		fputs("\nNo change stands out from sampling noise.\n", out);
	print_section(table, false, room - printed, out);
}

int diff_print(const struct diff *diff, const struct ranking_style *style, FILE *out)
{
	const struct profile *old = diff->profiles[DIFF_OLD], *new = diff->profiles[DIFF_NEW];
	size_t type = new->main_type;
	double scale = diff->scales[type];
	struct table table = {
		.ranking.frames.stable_names = true,
		.style = style,
		.unit = describe_unit(new),
		.scale = scale,
		.whole = fmax((double)old->magnitudes[type] * scale, (double)new->magnitudes[type]),
		.sample_weights = { describe_sample_weight(old, type) * scale,
				    describe_sample_weight(new, type) },
	};
	bool ranked = ranking_add(&table.ranking, old, DIFF_OLD) &&
		      ranking_add(&table.ranking, new, DIFF_NEW);

	if (ranked)
		print_table(&table, diff, out);
	ranking_clear(&table.ranking);
	return ranked ? 0 : -ENOMEM;
}
