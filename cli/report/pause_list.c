#include "cli/report/pause_list.h"

#include "cli/progress.h"
#include "formats/describe.h"
#include "platform/base/text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

struct list {
	const struct report_arguments *arguments;
	struct pauses pauses;
	struct time_range time_range;
	struct pause *chosen; /* the JVM's */
	size_t count;
	/* Of those, and of the cgroup's. */
	double pause_count, paused_ns, throttle_count, throttled_ns;
	bool has_several_processes;
};

static int take_profile(struct profile **profile, void *context, struct error *error)
{
	struct list *list = context;

	return pauses_merge(&list->pauses, &(*profile)->pauses, &list->time_range)
		       ? 0
		       : profile_explain(-ENOMEM, error);
}

static int longest_first(const void *left, const void *right)
{
	const struct pause *a = left, *b = right;
	int64_t x = a->duration_ns / a->count, y = b->duration_ns / b->count;

	return (x < y) - (x > y);
}

static int earliest_first(const void *left, const void *right)
{
	const struct pause *a = left, *b = right;

	return (a->start_ns > b->start_ns) - (a->start_ns < b->start_ns);
}

static void choose(struct list *list)
{
	const struct filter *filter = &list->arguments->filter;

	pauses_for_each(pause, &list->pauses) {
		if (pause->kind == PAUSE_THROTTLING) {
			list->throttle_count += (double)pause->count;
			list->throttled_ns += (double)pause->throttled_ns;
		} else if (!filter->has_slower_than ||
			   (uint64_t)(pause->duration_ns / pause->count) > filter->slower_than_ns) {
			list->chosen[list->count++] = *pause;
			list->pause_count += (double)pause->count;
			list->paused_ns += (double)pause->duration_ns;
			list->has_several_processes |= pause->pid != list->chosen->pid;
		}
	}
	qsort(list->chosen, list->count, sizeof(*list->chosen), longest_first);
	qsort(list->chosen, MIN(list->count, list->arguments->table.rows), sizeof(*list->chosen),
	      earliest_first);
}

static struct quantity figure(int64_t value, const char *unit)
{
	return value ? describe_quantity((double)value, unit) : (struct quantity){ "-" };
}

static void print_line(const struct list *list, const struct pause *pause, FILE *out)
{
	fprintf(out, "%s %9s %9s %11s %11s  ", describe_moment(pause->start_ns).text,
		figure(pause->duration_ns, "nanoseconds").text,
		figure(pause->reaching_ns, "nanoseconds").text,
		figure(pause->heap_before, "bytes").text, figure(pause->heap_after, "bytes").text);
	text_print(out,
		   pause->operation ? pauses_text(&list->pauses, pause->operation) : "unknown");
	if (pause->cause) {
		fputs(": ", out);
		text_print(out, pauses_text(&list->pauses, pause->cause));
	}
	if (pause->count > 1)
		fprintf(out, ", %" PRId64 " together", pause->count);
	if (list->has_several_processes)
		fprintf(out, ", pid %" PRId64, pause->pid);
	fputc('\n', out);
}

static void print_text(const struct list *list, FILE *out)
{
	size_t shown = MIN(list->count, list->arguments->table.rows);

	if (list->count)
		fprintf(out, "%.0f pause%s of the JVM: %s\n", list->pause_count,
			list->pause_count == 1 ? "" : "s",
			describe_quantity(list->paused_ns, "nanoseconds").text);
	else
		fputs("No pause of a JVM is recorded there.\n", out);
	if (list->throttle_count > 0)
		fprintf(out, "Throttled by the cgroup in %.0f periods: %s, added over its CPUs\n",
			list->throttle_count,
			describe_quantity(list->throttled_ns, "nanoseconds").text);
	if (shown)
		fprintf(out, "\n%-24s %9s %9s %11s %11s  cause\n", "start", "length", "to reach",
			"heap before", "heap after");
	for (size_t i = 0; i < shown; i++)
		print_line(list, &list->chosen[i], out);
	if (list->count > shown)
		fprintf(out, "... and %zu shorter; -n 0 lists them all\n", list->count - shown);
}

static void print_member(const char *name, int64_t value, FILE *out)
{
	if (value)
		fprintf(out, ", \"%s\": %" PRId64, name, value);
	else
		fprintf(out, ", \"%s\": null", name);
}

static void print_json(const struct list *list, FILE *out)
{
	fprintf(out,
		"{\"count\": %.0f, \"total_ns\": %.0f, \"throttled_periods\": %.0f, "
		"\"throttled_ns\": %.0f,\n \"pauses\": [",
		list->pause_count, list->paused_ns, list->throttle_count, list->throttled_ns);
	for (size_t i = 0; i < MIN(list->count, list->arguments->table.rows); i++) {
		const struct pause *pause = &list->chosen[i];
		const char *operation = pauses_text(&list->pauses, pause->operation);

		fprintf(out,
			"%s\n  {\"start_ns\": %" PRId64 ", \"duration_ns\": %" PRId64
			", \"kind\": \"%s\", \"operation\": ",
			i ? "," : "", pause->start_ns, pause->duration_ns,
			pause->kind == PAUSE_COLLECTION ? "collection" : "safepoint");
		text_print_json(out, operation);
		fputs(", \"cause\": ", out);
		text_print_json(out, pause->cause ? pauses_text(&list->pauses, pause->cause)
						  : operation);
		print_member("time_to_safepoint_ns", pause->reaching_ns, out);
		print_member("heap_before", pause->heap_before, out);
		print_member("heap_after", pause->heap_after, out);
		print_member("count", pause->count, out);
		print_member("pid", pause->pid, out);
		fputc('}', out);
	}
	fputs("]}\n", out);
}

int pause_list_print(struct report_arguments *arguments, FILE *out, struct error *error)
{
	struct list list = { .arguments = arguments };
	struct input_reader reader = { take_profile, &list, .time_range = &list.time_range };
	int err = report_inputs_read(arguments->paths, arguments->path_count, &arguments->choice,
				     &reader, error);

	progress_end();
	list.chosen = calloc((size_t)list.pauses.keys.count + 1, sizeof(*list.chosen));
	if (!err && list.chosen) {
		choose(&list);
		(arguments->table.json ? print_json : print_text)(&list, out);
	} else if (!err) {
		err = profile_explain(-ENOMEM, error);
	}
	pauses_clear(&list.pauses);
	free(list.chosen);
	return err;
}
