#include "cli/report/diff.h"

#include "cli/report/changes.h"
#include "formats/describe.h"
#include "platform/base/text.h"

#include <errno.h>

static bool stands_out(const struct changes *changes, const struct ranking_row *row)
{
	return change_is_beyond_noise(changes, row->self) ||
	       change_is_beyond_noise(changes, row->total);
}

static int column_width(const struct changes *changes)
{
	return changes->style->exact ? 14 : 9;
}

static void print_values(const struct changes *changes, const int64_t values[DIFF_SIDES], FILE *out)
{
	const char *unit =
		changes->style->exact ? "" : describe_unit(changes->diff->profiles[DIFF_NEW]);

	fprintf(out, "%+7.2f%% %*s %*s  ", 100 * change_of(changes, values) / changes->whole,
		column_width(changes),
		describe_quantity((double)values[DIFF_OLD] * changes->scale, unit).text,
		column_width(changes), describe_quantity((double)values[DIFF_NEW], unit).text);
}

static void print_heading(const struct changes *changes, const char *title, FILE *out)
{
	int width = column_width(changes);

	fprintf(out, "\n%s\n%8s %*s %*s  %8s %*s %*s  function\n", title, "self", width, "old",
		width, "new", "total", width, "old", width, "new");
}

/* Prints up to `room` of the rows that stand out, or of those that do not. Returns how many. */
static size_t print_section(const struct changes *changes, bool outstanding, size_t room, FILE *out)
{
	size_t printed = 0;

	for (size_t i = 0; i < changes->ranking.count && printed < room; i++) {
		const struct ranking_row *row = &changes->ranking.rows[i];

		if (stands_out(changes, row) != outstanding ||
		    (change_of(changes, row->self) == 0 && change_of(changes, row->total) == 0))
			continue;
		if (!printed++)
			print_heading(
				changes,
				outstanding ? "Largest changes:" : "Within sampling noise:", out);
		print_values(changes, row->self, out);
		print_values(changes, row->total, out);
		text_print(out, changes_name(changes, row));
		if (outstanding && (!row->total[DIFF_OLD] || !row->total[DIFF_NEW]))
			fputs(row->total[DIFF_NEW] ? " (new)" : " (gone)", out);
		fputc('\n', out);
	}
	return printed;
}

static void print_table(const struct changes *changes, FILE *out)
{
	const struct diff *diff = changes->diff;
	size_t room = changes->style->rows;

	for (size_t side = 0; side < DIFF_SIDES; side++) {
		const char *filter = profile_comment_of(diff->profiles[side], "filter");

		fputs(side == DIFF_OLD ? "old: " : "new: ", out);
		text_print(out, diff->titles[side]);
		if (filter) {
			fputc(' ', out);
			text_print(out, filter);
		}
		fputc('\n', out);
		describe_profile(diff->profiles[side], "     ", out);
	}
	if (changes->scale != 1)
		fprintf(out, "Old values are multiplied by %.4g, to the same %s. ", changes->scale,
			diff->scaled_to);
	fputs("Changes are shares of the whole.\n", out);

	size_t printed = print_section(changes, true, room, out);

	if (!printed)
		fputs("\nNo change stands out from sampling noise.\n", out);
	print_section(changes, false, room - printed, out);
}

static void print_culprit(const struct changes *changes, const struct ranking_row *row, FILE *out)
{
	const char *unit = describe_unit(changes->diff->profiles[DIFF_NEW]);
	double before = (double)row->self[DIFF_OLD] * changes->scale;

	if (before > 0)
		fprintf(out, "%+7.0f%% ", 100 * change_of(changes, row->self) / before);
	else
		fprintf(out, "%8s ", "new");
	fprintf(out, "%9s %9s  ", describe_quantity(before, unit).text,
		describe_quantity((double)row->self[DIFF_NEW], unit).text);
	text_print(out, changes_name(changes, row));
	fputc('\n', out);
}

static void print_verdict(const struct changes *changes, int culprits, FILE *out)
{
	fprintf(out, "\n%s by more than %g%%%s\n",
		culprits ? "Failed: the own cost of these grew"
			 : "Passed: no function's own cost grew",
		100 * changes->diff->gate->growth,
		culprits ? ":" : ", as far as the samples show.");
	for (size_t i = 0; i < changes->ranking.count; i++)
		if (changes_blame(changes, &changes->ranking.rows[i]))
			print_culprit(changes, &changes->ranking.rows[i], out);
	fprintf(out, "The whole changed by %+.1f%%, before scaling.\n",
		100 * changes_of_whole(changes));
	/* Scaling hides a slowdown of everything. */
	if (!culprits && changes->scale > 1 + changes->diff->gate->growth)
		fputs("If the runs did the same work on like machines, give --normalize none.\n",
		      out);
}

int diff_print(const struct diff *diff, const struct ranking_style *style, FILE *out)
{
	struct changes changes;
	bool found = changes_find(&changes, diff, style);
	int culprits = 0;

	for (size_t i = 0; found && i < changes.ranking.count; i++)
		culprits += changes_blame(&changes, &changes.ranking.rows[i]);
	if (found && style->json)
		changes_print_json(&changes, out);
	else if (found)
		print_table(&changes, out);
	if (found && !style->json && diff->gate)
		print_verdict(&changes, culprits, out);
	ranking_clear(&changes.ranking);
	return found ? culprits : -ENOMEM;
}
