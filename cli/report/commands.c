#include "cli/report/commands.h"

#include "cli/cli.h"
#include "cli/lines/lines.h"
#include "cli/progress.h"
#include "cli/report/compare.h"
#include "cli/report/excerpts.h"
#include "cli/report/pause_list.h"
#include "cli/report/span_list.h"
#include "cli/watch.h"
#include "formats/jfr/jfr.h"
#include "formats/page/html.h"
#include "platform/os/file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static int finish_printing(struct job *job, int err)
{
	if (err)
		return profile_explain(err, &job->error);
	if (fflush(stdout) != 0 || ferror(stdout))
		return error_from_errno(&job->error, "cannot write to stdout");
	return 0;
}

/* Groups each input as it is read, so that the sum need not keep every time. */
struct grouper {
	struct job *job;
	struct groups groups;
	struct lines lines;
};

static int group_input(const struct profile *profile, struct timeline_input input, void *context,
		       struct error *error)
{
	struct grouper *grouper = context;
	struct report_arguments *arguments = &grouper->job->arguments;
	const struct input_choice *choice = &arguments->choice;
	struct profile *copy = profile_copy_part(profile, &(struct profile_part){ 0 });

	if (!copy)
		return profile_explain(-ENOMEM, error);

	int err = report_inputs_choose_type(copy, choice->type, error)
			  ?: choice->adds_lines ? lines_add(&grouper->lines, &copy, error)
						: 0;

	err = err ?: filter_apply(&arguments->filter, true, &copy, error) ?: groups_add(&grouper->groups, copy, input, error);
	profile_free(copy);
	return err;
}

static int run_top(struct job *job)
{
	struct report_arguments *arguments = &job->arguments;
	struct grouper grouper = { job, .groups = { .by = &arguments->top.by,
						    .marks.mine = &arguments->top.mine } };
	bool needs_times = grouping_needs_times(&arguments->top.by);
	/* Only the sum knows how long a span took that goes on in another input. */
	bool groups_inputs = needs_times && !arguments->filter.has_slower_than;

	if (arguments->pid)
		return watch_process(arguments, &job->error);
	arguments->choice.without_times = groups_inputs || !needs_times;
	arguments->choice.observe = groups_inputs ? group_input : NULL;
	arguments->choice.observer = &grouper;

	int err = job_load(job, DIFF_OLD);
	int64_t whole = err ? 0 : job->profiles[0]->magnitudes[job->profiles[0]->main_type];

	err = err ?: job_apply_filters(job, true) ?: job_check_matched(job);
	progress_end();
	err = err
		      ?: top_print(job->profiles[0], whole, &arguments->top,
				   groups_inputs ? &grouper.groups : NULL, &arguments->table,
				   stdout, &job->error);
	arguments->choice.observer = NULL;
	groups_clear(&grouper.groups);
	lines_clear(&grouper.lines);
	return err ?: finish_printing(job, 0);
}

static bool holds_one_event(unsigned events)
{
	return __builtin_popcount(events) == 1;
}

static bool holds_any_events(unsigned events)
{
	return events;
}

static int save_converted(struct job *job, const struct output_style *style)
{
	const struct report_arguments *arguments = &job->arguments;
	const char *output = arguments->choice.output;

	if (!arguments->keeps_times && job->profiles[0])
		times_forget(job->profiles[0]);
	if (!arguments->keeps_times)
		bundle_forget_times(&job->events);
	if (arguments->to_stdout)
		progress_end();
	else
		progress_step("writing %s", basename(output));
	if (job->profiles[0])
		return output_save_as(job->profiles[0], output, arguments->format, style,
				      &job->error);
	if (!arguments->draws_page)
		return output_save_together(&job->events, output, &job->error);
	return output_save_page(
		&job->events,
		report_inputs_main_event(bundle_events(&job->events), arguments->choice.type),
		output, style, &job->error);
}

static int find_excerpts(struct job *job, const struct source_files *sources, struct writer *out)
{
	int count = job->profiles[0]
			    ? excerpts_write(sources, job->profiles, 1, out)
			    : excerpts_write(sources, job->events.profiles, EVENT_COUNT, out);

	progress_end();
	if (!count)
		cli_say("--source has the text of no hot function");
	return count < 0 ? profile_explain(count, &job->error) : 0;
}

static int run_convert(struct job *job)
{
	const struct report_arguments *arguments = &job->arguments;
	struct output_style style = { .threads = arguments->threads, .title = arguments->paths[0] };
	struct source_files sources = { 0 };
	struct writer excerpts = { 0 };
	int err = 0;

	for (size_t i = 0; i < arguments->source_count && !err; i++)
		err = source_files_add(&sources, arguments->sources[i], &job->error);
	err = err
		      ?: job_load_events(job, arguments->draws_page		? holds_any_events
					      : arguments->format == OUTPUT_JFR ? jfr_holds_together
										: holds_one_event);
	err = err ?: job_check_matched(job);
	if (!err && arguments->source_count) {
		err = find_excerpts(job, &sources, &excerpts);
		style.excerpts = writer_string(&excerpts);
	}
	err = err ?: save_converted(job, &style);
	writer_close(&excerpts);
	source_files_clear(&sources);
	return err;
}

static int save_diff(struct job *job, const struct diff *diff)
{
	const char *output = job->arguments.choice.output;
	struct file_draft draft;
	int err = file_begin(&draft, output, &job->error);

	if (err)
		return err;
	progress_step("writing %s", basename(output));
	err = html_write_diff(diff, &(struct output_style){ .threads = job->arguments.threads },
			      &draft.out);
	if (!err)
		return file_commit(&draft, &job->error);
	file_discard(&draft);
	return profile_explain(err, &job->error);
}

static int run_diff(struct job *job)
{
	const struct report_arguments *arguments = &job->arguments;
	struct diff diff;
	int err = compare_sides(job, &diff);

	if (!err && arguments->choice.output)
		err = save_diff(job, &diff);
	progress_end();
	if (err)
		return err;

	int culprits = diff_print(&diff, &arguments->table, stdout);

	job->has_regressed = culprits > 0;
	return finish_printing(job, culprits < 0 ? culprits : 0);
}

static int run_spans(struct job *job)
{
	return span_list_print(&job->arguments, stdout, &job->error) ?: finish_printing(job, 0);
}

static int run_pauses(struct job *job)
{
	return pause_list_print(&job->arguments, stdout, &job->error) ?: finish_printing(job, 0);
}

/* Before the reading, which may be long. */
static int check_output(struct job *job)
{
	const char *output = job->arguments.choice.output;

	return output ? file_check_writable(output, &job->error) : 0;
}

static int run(enum report_command command, int (*work)(struct job *), char **argv)
{
	struct job job = { 0 };

	report_arguments_read(command, argv, &job.arguments);

	bool failed = check_output(&job) || work(&job);

	progress_end();
	if (failed)
		cli_say("%s", job.error.text);
	job_clear(&job);
	return failed ? EXIT_FAILURE : job.has_regressed ? EXIT_REGRESSION : 0;
}

int command_top(char **argv)
{
	return run(REPORT_TOP, run_top, argv);
}

int command_convert(char **argv)
{
	return run(REPORT_CONVERT, run_convert, argv);
}

int command_diff(char **argv)
{
	return run(REPORT_DIFF, run_diff, argv);
}

int command_spans(char **argv)
{
	return run(REPORT_SPANS, run_spans, argv);
}

int command_pauses(char **argv)
{
	return run(REPORT_PAUSES, run_pauses, argv);
}
