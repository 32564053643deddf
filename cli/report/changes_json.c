#include "cli/report/changes.h"

#include "formats/describe.h"
#include "platform/base/text.h"

#include <inttypes.h>

static void print_values(const struct changes *changes, const char *name,
			 const int64_t values[DIFF_SIDES], FILE *out)
{
	double before = (double)values[DIFF_OLD] * changes->scale;

	fprintf(out,
		", \"%s\": {\"old\": %.15g, \"new\": %" PRId64 ", \"change\": %.15g, \"growth\": ",
		name, before, values[DIFF_NEW], change_of(changes, values));
	if (before > 0)
		fprintf(out, "%.6g", change_of(changes, values) / before);
	else
		fputs("null", out);
	fprintf(out, ", \"beyond_noise\": %s}",
		change_is_beyond_noise(changes, values) ? "true" : "false");
}

static void print_rows(const struct changes *changes, bool only_culprits, FILE *out)
{
	size_t room = only_culprits ? SIZE_MAX : changes->style->rows, listed = 0;

	fprintf(out, ",\n \"%s\": [", only_culprits ? "culprits" : "functions");
	for (size_t i = 0; i < changes->ranking.count && listed < room; i++) {
		const struct ranking_row *row = &changes->ranking.rows[i];

		if (only_culprits ? !changes_blame(changes, row)
				  : !row->total[DIFF_OLD] && !row->total[DIFF_NEW])
			continue;
		fprintf(out, "%s\n  {\"name\": ", listed++ ? "," : "");
		text_print_json(out, changes_name(changes, row));
		print_values(changes, "self", row->self, out);
		print_values(changes, "total", row->total, out);
		fputc('}', out);
	}
	fputc(']', out);
}

void changes_print_json(const struct changes *changes, FILE *out)
{
	const struct diff *diff = changes->diff;

	for (size_t side = 0; side < DIFF_SIDES; side++) {
		fputs(side == DIFF_OLD ? "{\"old\": {\"path\": " : " \"new\": {\"path\": ", out);
		text_print_json(out, diff->titles[side]);
		fputs(", ", out);
		describe_as_json(diff->profiles[side], out);
		fputs("},\n", out);
	}
	fprintf(out, " \"scale\": %.15g", changes->scale);
	if (diff->gate)
		fprintf(out, ", \"fail_above\": %.15g, \"min_share\": %.15g", diff->gate->growth,
			diff->gate->least_share);
	print_rows(changes, true, out);
	print_rows(changes, false, out);
	fputs("}\n", out);
}
