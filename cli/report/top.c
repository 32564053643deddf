#include "cli/report/top.h"

#include "cli/report/callers.h"
#include "cli/report/group_table.h"
#include "formats/describe.h"
#include "platform/base/text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct table {
	const struct profile *profile;
	const struct top_question *question;
	struct columns columns;
	struct ranking ranking;
	struct callers callers;
	struct groups *groups;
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
	int order = table->columns.style->by_total ? by_total ?: by_self : by_self ?: by_total;

	return order ?: strcmp(frames_text(frames, a->name), frames_text(frames, b->name));
}

static void print_rows(const struct table *table)
{
	const struct ranking *ranking = &table->ranking;
	const struct columns *columns = &table->columns;
	size_t listed = 0;

	fputc('\n', columns->out);
	columns_print_heading(columns, "self");
	columns_print_heading(columns, "total");
	fputs(" function\n", columns->out);
	for (size_t i = 0; i < ranking->count; i++) {
		const struct ranking_row *row = &ranking->rows[i];

		if ((!row->self[0] && !row->total[0]) || listed++ >= columns->style->rows)
			continue;
		columns_print_value(columns, row->self[0]);
		columns_print_value(columns, row->total[0]);
		fputc(' ', columns->out);
		text_print(columns->out, frames_text(&ranking->frames, row->name));
		columns_print_callee(columns, &ranking->frames, &ranking->calls, row->name,
				     row->self[0]);
	}
	columns_print_rest(columns, listed);
}

static void print_summary(const struct table *table)
{
	const struct columns *columns = &table->columns;
	int64_t shown = table->profile->magnitudes[table->profile->main_type];

	describe_profile(table->profile, "", columns->out);
	if (shown != columns->whole)
		fprintf(columns->out, "The filters keep %.2f%% of %s; shares are of that whole.\n",
			100 * (double)shown / (double)columns->whole,
			describe_quantity((double)columns->whole, columns->unit).text);
}

static void begin_json(const struct table *table)
{
	const struct ranking *ranking = &table->ranking;
	FILE *out = table->columns.out;
	size_t listed = 0;

	fputc('{', out);
	describe_as_json(table->profile, out);
	fprintf(out, ", \"whole\": %" PRId64 ",\n \"functions\": [", table->columns.whole);
	for (size_t i = 0; i < ranking->count && listed < table->columns.style->rows; i++) {
		const struct ranking_row *row = &ranking->rows[i];

		if (!row->self[0] && !row->total[0])
			continue;
		fprintf(out, "%s\n  {\"name\": ", listed++ ? "," : "");
		text_print_json(out, frames_text(&ranking->frames, row->name));
		fprintf(out, ", \"self\": %" PRId64 ", \"total\": %" PRId64, row->self[0],
			row->total[0]);
		if (table->question->mine.is_given) {
			fputs(", \"calls\": ", out);
			columns_print_json(&table->columns, &ranking->frames, &ranking->calls,
					   row->name);
		}
		fputc('}', out);
	}
	fputc(']', out);
}

static int rank(struct table *table, struct error *error)
{
	struct ranking *ranking = &table->ranking;
	const struct mine *mine = &table->question->mine;

	if (!ranking_add(ranking, table->profile, 0))
		return profile_explain(-ENOMEM, error);
	if (mine->count && !ranking->marks.has_any && table->profile->samples.count)
		return error_set(error, ENOENT, "no function or library starts with '%.*s'",
				 (int)mine->prefixes[0].size, mine->prefixes[0].text);
	matrix_sort(&ranking->calls);
	if (ranking->count)
		qsort_r(ranking->rows, ranking->count, sizeof(*ranking->rows), compare_rows, table);
	return 0;
}

static bool print(const struct table *table)
{
	bool is_json = table->columns.style->json, is_whole = true;

	(is_json ? begin_json : print_summary)(table);
	if (table->groups)
		is_whole = group_table_print(table->groups, &table->columns);
	else if (table->question->callers_of)
		callers_print(&table->callers, &table->columns);
	else if (!is_json && table->profile->magnitudes[table->profile->main_type])
		print_rows(table);
	fputs(is_json ? "}\n" : "", table->columns.out);
	return is_whole;
}

int top_print(const struct profile *profile, int64_t whole, const struct top_question *question,
	      struct groups *groups, const struct ranking_style *style, FILE *out,
	      struct error *error)
{
	struct groups own = { .by = &question->by, .marks.mine = &question->mine };
	struct table table = { .profile = profile,
			       .question = question,
			       .columns = { style, describe_unit(profile), whole, out },
			       .ranking.marks.mine = &question->mine,
			       .callers.marks.mine = &question->mine,
			       .groups = question->by.kind == BY_NOTHING ? NULL : groups ?: &own };
	int err = rank(&table, error);

	if (!err && table.groups == &own)
		err = groups_add(&own, profile, (struct timeline_input){ 0 }, error);
	if (!err && table.groups)
		err = groups_finish(table.groups, error);
	if (!err && question->callers_of)
		err = callers_find(&table.callers, profile, question->callers_of, error);
	if (!err && !print(&table))
		err = profile_explain(-ENOMEM, error);
	ranking_clear(&table.ranking);
	callers_clear(&table.callers);
	groups_clear(&own);
	return err;
}
