#include "cli/report/span_list.h"

#include "cli/cli.h"
#include "cli/progress.h"
#include "formats/account.h"
#include "formats/describe.h"
#include "platform/base/array.h"
#include "platform/base/text.h"
#include "platform/os/clock.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* A span that touches the chosen times is accounted for whole, as far as this beyond them. */
#define MARGIN_NS (60 * (int64_t)SECOND)

struct line {
	const struct marked_span *span;
	struct account account;
	double weight; /* how many spans it stands for */
};

struct summary {
	uint32_t name;
	size_t sampled;
	double count;
	int64_t median_ns, p99_ns;
	struct account account;
};

struct list {
	struct report_arguments *arguments;
	struct spans spans;
	/* By span. The second says that the filters of samples keep one of it. */
	struct tally *tallies;
	bool *is_kept;
	size_t known, tally_capacity, kept_capacity;
	struct time_range time_range;
	bool has_wall;

	struct line *lines;
	struct summary *summaries;
	size_t line_count, summary_count;
	int64_t joined_ns; /* the longest of those that were joined */
};

static bool make_room(struct list *list)
{
	size_t needed = (size_t)list->spans.ids.count + 1;

	if (!array_reserve(list->tallies, list->tally_capacity, needed) ||
	    !array_reserve(list->is_kept, list->kept_capacity, needed))
		return false;
	for (; list->known < needed; list->known++) {
		list->tallies[list->known] = (struct tally){ 0 };
		list->is_kept[list->known] = false;
	}
	return true;
}

static void note_kept(struct list *list, const struct profile *profile)
{
	for (size_t i = 0; i < profile->times.count; i++) {
		uint32_t own = profile->times.occurrences[i].span;
		uint32_t number =
			own ? intern_find(&list->spans.ids, &spans_at(&profile->spans, own)->id,
					  sizeof(uint64_t))
			    : 0;

		for (; number && !list->is_kept[number];
		     number = spans_at(&list->spans, number)->parent)
			list->is_kept[number] = true;
	}
}

static int take_profile(struct profile **profile, void *context, struct error *error)
{
	struct list *list = context;
	size_t size = ((size_t)(*profile)->spans.ids.count + 1) * sizeof(uint32_t);
	uint32_t *numbers = malloc(size);
	bool is_whole = numbers &&
			spans_merge(&list->spans, &(*profile)->spans, memset(numbers, 1, size)) &&
			make_room(list) && account_tally(*profile, numbers, list->tallies);

	free(numbers);
	list->has_wall |= profile_is_of_event(*profile, EVENT_WALL);

	int err = is_whole ? filter_apply(&list->arguments->filter, true, profile, error)
			   : profile_explain(-ENOMEM, error);

	if (!err)
		note_kept(list, *profile);
	return err;
}

static int slowest_first(const void *left, const void *right)
{
	const struct marked_span *a = ((const struct line *)left)->span,
				 *b = ((const struct line *)right)->span;

	return (a->duration_ns < b->duration_ns) - (a->duration_ns > b->duration_ns)
		       ?: (a > b) - (a < b);
}

static int by_name_then_slowest(const void *left, const void *right)
{
	uint32_t a = ((const struct line *)left)->span->name,
		 b = ((const struct line *)right)->span->name;

	return (a > b) - (a < b) ?: slowest_first(left, right);
}

static int longest_tail_first(const void *left, const void *right)
{
	const struct summary *a = left, *b = right;

	return (a->p99_ns < b->p99_ns) - (a->p99_ns > b->p99_ns)
		       ?: (a->name > b->name) - (a->name < b->name);
}

/* One that is shorter than an interval is seen with a chance in proportion to its length. */
static double weight_of(const struct tally *tally, const struct marked_span *span)
{
	int64_t period_ns = tally->wall.period_ns ?: tally->cpu.period_ns;

	return fmax((double)period_ns / (double)MAX(span->duration_ns, (int64_t)MICROSECOND), 1);
}

static void choose_lines(struct list *list)
{
	for (uint32_t number = 1; number <= list->spans.ids.count; number++) {
		const struct marked_span *span = spans_at(&list->spans, number);
		struct profile_info time = { .time_ns = span->start_ns,
					     .duration_ns = span->duration_ns };

		if (span->state == SPAN_SUMMARY)
			list->joined_ns = MAX(list->joined_ns, span->duration_ns);
		else if (list->is_kept[number] && profile_overlaps(&time, &list->time_range) &&
			 filter_passes_span(&list->arguments->filter, &list->spans, number))
			list->lines[list->line_count++] =
				(struct line){ span, account_of(&list->tallies[number], span),
					       weight_of(&list->tallies[number], span) };
	}
}

/* The lines are of one name, and the slowest is first. */
static struct summary summarise(const struct line *lines, size_t count)
{
	struct summary summary = { .name = lines->span->name, .sampled = count };
	double slower = 0;

	for (size_t i = 0; i < count; i++) {
		summary.count += lines[i].weight;
		account_add(&summary.account, &lines[i].account);
	}
	for (size_t i = 0; i < count; slower += lines[i++].weight) {
		if (slower <= summary.count / 100)
			summary.p99_ns = lines[i].span->duration_ns;
		if (slower <= summary.count / 2)
			summary.median_ns = lines[i].span->duration_ns;
	}
	return summary;
}

static bool arrange(struct list *list)
{
	list->lines = calloc((size_t)list->spans.ids.count + 1, sizeof(*list->lines));
	list->summaries = calloc((size_t)list->spans.texts.count + 1, sizeof(*list->summaries));
	if (!list->lines || !list->summaries)
		return false;
	choose_lines(list);
	qsort(list->lines, list->line_count, sizeof(*list->lines), by_name_then_slowest);
	for (size_t first = 0, end = 0; first < list->line_count; first = end) {
		while (end < list->line_count &&
		       list->lines[end].span->name == list->lines[first].span->name)
			end++;
		list->summaries[list->summary_count++] =
			summarise(&list->lines[first], end - first);
	}
	qsort(list->summaries, list->summary_count, sizeof(*list->summaries), longest_tail_first);
	qsort(list->lines, list->line_count, sizeof(*list->lines), slowest_first);
	return true;
}

/* In milliseconds, with a decimal for spans that would otherwise be all zeroes. */
static void print_account(const struct account *account, int decimals, FILE *out)
{
	for (enum cause cause = 0; cause < ACCOUNT_PARTS; cause++) {
		fprintf(out, "%s%.*f %s", cause ? ", " : "", decimals,
			(double)account->parts_ns[cause] / MILLISECOND, cause_table[cause].name);
		if (cause == CAUSE_RUNNABLE && account->parts_ns[CAUSE_THROTTLED])
			fprintf(out, " (%.*f throttled)", decimals,
				(double)account->parts_ns[CAUSE_THROTTLED] / MILLISECOND);
	}
	if (account->unknown_ns)
		fprintf(out, ", %.*f unknown", decimals, (double)account->unknown_ns / MILLISECOND);
}

static void print_line(const struct list *list, const struct line *line, int name_width, FILE *out)
{
	const struct marked_span *span = line->span;
	const char *name = spans_text(&list->spans, span->name);
	int decimals = span->duration_ns < 10 * (int64_t)MILLISECOND;
	char duration[32];

	snprintf(duration, sizeof(duration), "%s%.*fms", span->state == SPAN_OPEN ? ">" : "",
		 decimals, (double)span->duration_ns / MILLISECOND);
	fprintf(out, "%8s  ", duration);
	text_print(out, name);
	fprintf(out, "%*s  %s   ", MAX(name_width - (int)strlen(name), 0), "",
		describe_moment(span->start_ns).text);
	print_account(&line->account, decimals, out);
	if (span->trace_id) {
		fputs("   ", out);
		text_print(out, spans_text(&list->spans, span->trace_id));
	}
	fputc('\n', out);
}

static void print_rest(size_t count, size_t rows, FILE *out)
{
	if (count > rows)
		fprintf(out, "... and %zu more; -n 0 lists them all\n", count - rows);
}

static void print_text(const struct list *list, FILE *out)
{
	size_t rows = list->arguments->table.rows, shown = MIN(rows, list->line_count);
	int width = 0;

	for (size_t i = 0; i < shown; i++)
		width = MAX(width,
			    (int)strnlen(spans_text(&list->spans, list->lines[i].span->name), 48));
	for (size_t i = 0; i < shown; i++)
		print_line(list, &list->lines[i], width, out);
	print_rest(list->line_count, rows, out);
	fputs("\n sampled    ~count   ~median      ~p99  main cause  name\n", out);
	for (size_t i = 0; i < MIN(rows, list->summary_count); i++) {
		const struct summary *summary = &list->summaries[i];

		fprintf(out, "%8zu %9.0f %9s %9s  %-10s  ", summary->sampled, summary->count,
			describe_quantity((double)summary->median_ns, "nanoseconds").text,
			describe_quantity((double)summary->p99_ns, "nanoseconds").text,
			account_main_cause(&summary->account));
		text_print(out, spans_text(&list->spans, summary->name));
		fputc('\n', out);
	}
	print_rest(list->summary_count, rows, out);
	fputs("\nDurations are exact. Their parts, in ms, and the columns with ~ are estimates: "
	      "only "
	      "spans that hold a sample are kept.\n",
	      out);
}

static void print_span_as_json(const struct list *list, const struct line *line, FILE *out)
{
	const struct marked_span *span = line->span;

	fputs("{\"name\": ", out);
	text_print_json(out, spans_text(&list->spans, span->name));
	fputs(", \"trace_id\": ", out);
	text_print_json(out, spans_text(&list->spans, span->trace_id));
	fprintf(out, ", \"start_ns\": %" PRId64 ", \"duration_ns\": %" PRId64 ", \"account\": {",
		span->start_ns, span->duration_ns);
	for (enum cause cause = 0; cause < ACCOUNT_PARTS; cause++)
		fprintf(out, "%s\"%s\": %" PRId64, cause ? ", " : "", cause_table[cause].name,
			line->account.parts_ns[cause]);
	fprintf(out,
		"}, \"throttled_ns\": %" PRId64 ", \"unknown_ns\": %" PRId64 ", \"ended\": %s}",
		line->account.parts_ns[CAUSE_THROTTLED], line->account.unknown_ns,
		span->state == SPAN_ENDED ? "true" : "false");
}

static void print_json(const struct list *list, FILE *out)
{
	fputs("{\"spans\": [", out);
	for (size_t i = 0; i < MIN(list->arguments->table.rows, list->line_count); i++) {
		fputs(i ? ",\n  " : "\n  ", out);
		print_span_as_json(list, &list->lines[i], out);
	}
	fputs("],\n \"names\": [", out);
	for (size_t i = 0; i < list->summary_count; i++) {
		const struct summary *summary = &list->summaries[i];

		fprintf(out, "%s\n  {\"name\": ", i ? "," : "");
		text_print_json(out, spans_text(&list->spans, summary->name));
		fprintf(out,
			", \"sampled\": %zu, \"count\": %.0f, \"median_ns\": %" PRId64
			", \"p99_ns\": %" PRId64 ", \"main_cause\": \"%s\"}",
			summary->sampled, summary->count, summary->median_ns, summary->p99_ns,
			account_main_cause(&summary->account));
	}
	fputs("],\n \"estimates\": [\"account\", \"throttled_ns\", \"count\", \"median_ns\", "
	      "\"p99_ns\"]}\n",
	      out);
}

static int print(const struct list *list, FILE *out, struct error *error)
{
	const struct filter *filter = &list->arguments->filter;

	if (!list->spans.ids.count)
		return filter_explain_no_spans(error);
	if (!list->line_count && filter_check_patterns(filter, error))
		return -EINVAL;
	if (!list->has_wall)
		cli_say("only event=wall tells what a request waited for; here that time is "
			"unknown");
	if (list->joined_ns && (uint64_t)list->joined_ns > filter->slower_than_ns)
		cli_say("spans of up to %s were joined to save memory, and are left out",
			describe_quantity((double)list->joined_ns, "nanoseconds").text);
	if (list->arguments->table.json)
		print_json(list, out);
	else if (list->line_count)
		print_text(list, out);
	else
		fputs("No span passes the filters.\n", out);
	return 0;
}

int span_list_print(struct report_arguments *arguments, FILE *out, struct error *error)
{
	struct list list = { .arguments = arguments };
	struct input_reader reader = { take_profile, &list, MARGIN_NS, &list.time_range };

	arguments->filter.leaves_spans = true;

	int err = report_inputs_read(arguments->paths, arguments->path_count, &arguments->choice,
				     &reader, error);

	progress_end();
	if (!err)
		err = arrange(&list) ? print(&list, out, error) : profile_explain(-ENOMEM, error);
	spans_clear(&list.spans);
	free(list.tallies);
	free(list.is_kept);
	free(list.lines);
	free(list.summaries);
	return err;
}
