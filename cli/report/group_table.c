#include "cli/report/group_table.h"

#include "platform/base/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
	WIDEST_NAME = 48
};

struct table {
	const struct groups *groups;
	const struct columns *columns;
	uint32_t *order;
	size_t count, shown;
	/* By function: its sum over all groups, or in a trend its value in the first. */
	int64_t *baselines;
	int64_t sum;
	int name_width;
};

/* The function whose share most exceeds its share in the other groups; in a trend, the one that has
 * grown most. */
struct distinction {
	uint32_t function;
	double share, other_share;
	int64_t growth;
};

static const char *name_of(const struct groups *groups, uint32_t group)
{
	return intern_key(&groups->names, group);
}

static int compare_groups(const void *left, const void *right, void *context)
{
	const struct groups *groups = context;
	uint32_t first = *(const uint32_t *)left, second = *(const uint32_t *)right;
	const struct group *a = &groups->all[first - 1], *b = &groups->all[second - 1];

	if (groups->by->kind == BY_TIME)
		return (a->start_ns > b->start_ns) - (a->start_ns < b->start_ns);
	return (llabs(a->total) < llabs(b->total)) - (llabs(a->total) > llabs(b->total))
		       ?: strcmp(name_of(groups, first), name_of(groups, second));
}

static struct distinction distinction_of(const struct table *table, uint32_t group)
{
	int64_t total = table->groups->all[group - 1].total, others = table->sum - total;
	size_t count;
	const struct matrix_cell *cells = matrix_row(&table->groups->functions, group, &count);
	struct distinction best = { 0 };

	for (size_t i = 0; total && i < count; i++) {
		int64_t baseline = table->baselines[cells[i].column];
		struct distinction each = {
			cells[i].column, (double)cells[i].value / (double)total,
			others ? (double)(baseline - cells[i].value) / (double)others : 0,
			cells[i].value - baseline
		};

		/* Garbage comes and goes, and is no function's. */
		if (table->groups->is_trend &&
		    strcmp(frames_text(&table->groups->frames, each.function),
			   "[not yet collected]") == 0)
			continue;
		if (table->groups->is_trend
			    ? each.growth > best.growth
			    : !i || each.share - each.other_share > best.share - best.other_share)
			best = each;
	}
	return best;
}

static void print_heading(const struct table *table)
{
	const struct columns *columns = table->columns;
	const struct groups *groups = table->groups;
	int width = columns_width(columns);

	fputc('\n', columns->out);
	if (groups->is_trend) {
		fprintf(columns->out, "%*s %*s  %-*s %*s  function that grew most\n", width,
			"total", width, "change", table->name_width, "time", width, "growth");
		return;
	}
	columns_print_heading(columns, groups->by->kind == BY_LINE ? "self" : "total");
	fputc(' ', columns->out);
	text_print(columns->out, groups->by->key);
	if (groups->by->kind != BY_LINE)
		fprintf(columns->out, "%*s    here  others  function that differs most",
			MAX(table->name_width - (int)strlen(groups->by->key), 0), "");
	fputc('\n', columns->out);
}

static void print_row(const struct table *table, uint32_t group)
{
	const struct columns *columns = table->columns;
	const struct groups *groups = table->groups;
	int64_t total = groups->all[group - 1].total;
	const char *name = name_of(groups, group);
	FILE *out = columns->out;

	if (groups->is_trend) {
		columns_print_bare(columns, total, false);
		fputc(' ', out);
		columns_print_bare(columns, total - groups->all[table->order[0] - 1].total, true);
		fputc(' ', out);
	} else {
		columns_print_value(columns, total);
	}
	fputc(' ', out);
	text_print(out, name);
	if (groups->by->kind == BY_LINE) {
		columns_print_callee(columns, &groups->frames, &groups->functions, group, total);
		return;
	}

	struct distinction distinction = distinction_of(table, group);

	if (distinction.function) {
		fprintf(out, "%*s ", MAX(table->name_width - (int)strlen(name), 0), "");
		if (groups->is_trend)
			columns_print_bare(columns, distinction.growth, true);
		else
			fprintf(out, "%6.1f%% %6.1f%%", 100 * distinction.share,
				100 * distinction.other_share);
		fputs("  ", out);
		text_print(out, frames_text(&groups->frames, distinction.function));
	}
	fputc('\n', out);
}

static void print_line_as_json(const struct table *table, uint32_t group)
{
	const struct frames *frames = &table->groups->frames;
	struct report_frame line = table->groups->all[group - 1].line;
	FILE *out = table->columns->out;

	fputs(", \"function\": ", out);
	text_print_json(out, frames_text(frames, line.name));
	fputs(", \"file\": ", out);
	text_print_json(out, line.file ? frames_text(frames, line.file) : "");
	fprintf(out, ", \"line\": %d, \"calls\": ", MAX(line.line, 0));
	columns_print_json(table->columns, frames, &table->groups->functions, group);
}

static void print_json(const struct table *table)
{
	const struct groups *groups = table->groups;
	FILE *out = table->columns->out;

	fputs(",\n \"by\": ", out);
	text_print_json(out, groups->by->key);
	fputs(", \"groups\": [", out);
	for (size_t i = 0; i < table->shown; i++) {
		uint32_t group = table->order[i], function = distinction_of(table, group).function;

		fprintf(out, "%s\n  {\"name\": ", i ? "," : "");
		text_print_json(out, name_of(groups, group));
		fprintf(out, ", \"total\": %" PRId64, groups->all[group - 1].total);
		if (groups->by->kind == BY_TIME)
			fprintf(out, ", \"time_ns\": %" PRId64, groups->all[group - 1].start_ns);
		if (groups->by->kind == BY_LINE) {
			print_line_as_json(table, group);
		} else if (function) {
			fputs(", \"function\": ", out);
			text_print_json(out, frames_text(&groups->frames, function));
		}
		fputc('}', out);
	}
	fputc(']', out);
}

static void arrange(struct table *table)
{
	const struct groups *groups = table->groups;

	for (uint32_t group = 1; group <= groups->names.count; group++) {
		if (groups->all[group - 1].total || groups->is_trend)
			table->order[table->count++] = group;
		table->sum += groups->all[group - 1].total;
	}
	qsort_r(table->order, table->count, sizeof(*table->order), compare_groups, (void *)groups);
	table->shown = MIN(table->count, table->columns->style->rows);
	table->name_width = (int)strnlen(groups->by->key, WIDEST_NAME);
	for (size_t i = 0; i < table->shown; i++)
		table->name_width =
			MAX(table->name_width,
			    (int)strnlen(name_of(groups, table->order[i]), WIDEST_NAME));
	for (size_t i = 0; i < groups->functions.count; i++) {
		const struct matrix_cell *cell = &groups->functions.cells[i];

		if (!groups->is_trend || cell->row == table->order[0])
			table->baselines[cell->column] += cell->value;
	}
}

static void print_text(const struct table *table)
{
	if (table->count)
		print_heading(table);
	for (size_t i = 0; i < table->shown; i++)
		print_row(table, table->order[i]);
	columns_print_rest(table->columns, table->count);
}

bool group_table_print(struct groups *groups, const struct columns *columns)
{
	struct table table = {
		.groups = groups,
		.columns = columns,
		.order = calloc((size_t)groups->names.count + 1, sizeof(uint32_t)),
		.baselines = calloc((size_t)groups->frames.texts.count + 1, sizeof(int64_t)),
	};
	bool has_room = table.order && table.baselines;

	if (has_room) {
		matrix_sort(&groups->functions);
		arrange(&table);
		(columns->style->json ? print_json : print_text)(&table);
	}
	free(table.order);
	free(table.baselines);
	return has_room;
}
