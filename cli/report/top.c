#include "cli/report/top.h"

#include "formats/describe.h"
#include "platform/base/text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct table {
	struct ranking ranking;
	const struct ranking_style *style;
	const char *unit;
	double whole;
};

static int larger_first(int64_t a, int64_t b)
{
	return (llabs(a) < llabs(b)) - (llabs(a) > llabs(b));
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct ranking_row *a = left, *b = right;
	const struct table *table = context;
	const struct frames *frames = &table->ranking.frames;
	int by_self = larger_first(a->self[0], b->self[0]);
	int by_total = larger_first(a->total[0], b->total[0]);
	int order = table->style->by_total ? by_total ?: by_self : by_self ?: by_total;

	return order ?: strcmp(frames_text(frames, a->name), frames_text(frames, b->name));
}

static void print_value(const struct table *table, int64_t value, FILE *out)
{
	if (table->style->exact)
		fprintf(out, "%14" PRId64, value);
	else
		fprintf(out, "%9s", describe_quantity((double)value, table->unit).text);
	fprintf(out, " %6.2f%% ", 100 * (double)value / table->whole);
}

static void print_rows(const struct table *table, FILE *out)
{
	const struct ranking *ranking = &table->ranking;
	int width = table->style->exact ? 14 : 9;
	size_t listed = 0;

	fprintf(out, "\n%*s   self%% %*s  total%%  function\n", width, "self", width, "total");
	for (size_t i = 0; i < ranking->count; i++) {
		const struct ranking_row *row = &ranking->rows[i];

		if ((!row->self[0] && !row->total[0]) || listed++ >= table->style->rows)
			continue;
		print_value(table, row->self[0], out);
		print_value(table, row->total[0], out);
		fputc(' ', out);
		text_print(out, frames_text(&ranking->frames, row->name));
		fputc('\n', out);
	}
	if (listed > table->style->rows)
		fprintf(out, "... and %zu more; -n 0 lists them all\n",
			listed - table->style->rows);
}

static void print_text(const struct table *table, const struct profile *profile, FILE *out)
{
	int64_t shown = profile->magnitudes[profile->main_type];

	describe_profile(profile, "", out);
	if ((double)shown != table->whole)
		fprintf(out, "The filters keep %.2f%% of %s; shares are of that whole.\n",
			100 * (double)shown / table->whole,
			describe_quantity(table->whole, table->unit).text);
	if (shown)
		print_rows(table, out);
}

static void print_json(const struct table *table, const struct profile *profile, int64_t whole,
		       FILE *out)
{
	const struct ranking *ranking = &table->ranking;
	size_t listed = 0;

	fputc('{', out);
	describe_as_json(profile, out);
	fprintf(out, ", \"whole\": %" PRId64 ",\n \"functions\": [", whole);
	for (size_t i = 0; i < ranking->count && listed < table->style->rows; i++) {
		const struct ranking_row *row = &ranking->rows[i];

		if (!row->self[0] && !row->total[0])
			continue;
		fprintf(out, "%s\n  {\"name\": ", listed++ ? "," : "");
		text_print_json(out, frames_text(&ranking->frames, row->name));
		fprintf(out, ", \"self\": %" PRId64 ", \"total\": %" PRId64 "}", row->self[0],
			row->total[0]);
	}
	fputs("]}\n", out);
}

int top_print(const struct profile *profile, int64_t whole, const struct ranking_style *style,
	      FILE *out)
{
	struct table table = { .style = style,
			       .unit = describe_unit(profile),
			       .whole = (double)whole };
	bool ranked = ranking_add(&table.ranking, profile, 0);

	if (ranked && table.ranking.count)
		qsort_r(table.ranking.rows, table.ranking.count, sizeof(*table.ranking.rows),
			compare_rows, &table);
	if (ranked && style->json)
		print_json(&table, profile, whole, out);
	else if (ranked)
		print_text(&table, profile, out);
	ranking_clear(&table.ranking);
	return ranked ? 0 : -ENOMEM;
}
