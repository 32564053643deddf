#include "cli/report_commands.h"

#include "cli/cli.h"
#include "cli/progress.h"
#include "cli/report_arguments.h"
#include "os/file.h"
#include "report/html.h"
#include "report/top.h"

#include <errno.h>
#include <string.h>

/* One command at work. */
struct job {
	struct report_arguments arguments;
	struct profile *profiles[RANKING_SIDES];
	struct error error;
};

static int load_all(struct job *job)
{
	const struct report_arguments *arguments = &job->arguments;

	return report_inputs_load(arguments->paths, arguments->path_count, &arguments->choice,
				  &job->profiles[0], &job->error);
}

static int apply_filters(struct job *job, bool focus)
{
	int err = 0;

	progress_step("filtering");
	for (size_t side = 0; side < RANKING_SIDES && job->profiles[side] && !err; side++)
		err = filter_apply(&job->arguments.filter, focus, &job->profiles[side],
				   &job->error);
	return err;
}

static int check_matched(struct job *job)
{
	for (size_t side = 0; side < RANKING_SIDES; side++)
		if (job->profiles[side] && job->profiles[side]->samples.count)
			return 0;
	return job->arguments.filter.count
		       ? error_set(&job->error, ENOENT, "no sample passes the filters")
		       : 0;
}

static int finish_printing(struct job *job, int err)
{
	if (err)
		return profile_explain(err, &job->error);
	if (fflush(stdout) != 0 || ferror(stdout))
		return error_from_errno(&job->error, "cannot write to stdout");
	return 0;
}

static int run_top(struct job *job)
{
	int err = load_all(job);

	if (err)
		return err;

	int64_t whole = job->profiles[0]->magnitudes[job->profiles[0]->main_type];

	err = apply_filters(job, true) ?: check_matched(job);
	progress_end();
	return err
		       ?: finish_printing(job, top_print(job->profiles[0], whole,
							 &job->arguments.table, stdout));
}

static int run_convert(struct job *job)
{
	const struct report_arguments *arguments = &job->arguments;
	const char *output = arguments->choice.output;
	struct output_style style = { arguments->threads, arguments->paths[0] };
	int err = load_all(job) ?: apply_filters(job, true) ?: check_matched(job);

	if (err)
		return err;
	if (!arguments->keeps_times)
		times_clear(&job->profiles[0]->times);
	if (arguments->to_stdout)
		progress_end();
	else
		progress_step("writing %s", basename(output));
	return output_save_as(job->profiles[0], output, arguments->format, &style, &job->error);
}

static int check_comparable(struct job *job)
{
	char *const *paths = job->arguments.paths;
	const struct profile *old = job->profiles[DIFF_OLD], *new = job->profiles[DIFF_NEW];
	char old_types[PROFILE_TYPES_TEXT], new_types[PROFILE_TYPES_TEXT];

	if (!profile_same_types(old, new))
		return error_set(&job->error, EINVAL,
				 "cannot compare different types: %s holds %s, but %s holds %s",
				 paths[DIFF_OLD], profile_describe_types(old, old_types),
				 paths[DIFF_NEW], profile_describe_types(new, new_types));
	for (size_t side = 0; side < RANKING_SIDES; side++)
		if (job->arguments.normalization == NORMALIZE_DURATION &&
		    !job->profiles[side]->info.duration_ns)
			return error_set(&job->error, EINVAL,
					 "%s does not say how long it ran: use --normalize total",
					 paths[side]);
	return 0;
}

static double ratio(int64_t after, int64_t before)
{
	return after && before ? (double)after / (double)before : 1;
}

/* Comes before --focus, or the focused code could never be seen to grow against the rest. */
static void normalize(const struct job *job, struct diff *diff)
{
	const struct profile *old = job->profiles[DIFF_OLD], *new = job->profiles[DIFF_NEW];
	enum normalization normalization = job->arguments.normalization;

	for (size_t type = 0; type < new->type_count; type++) {
		if (normalization == NORMALIZE_NONE || profile_type_is_level(new, type))
			diff->scales[type] = 1;
		else if (normalization == NORMALIZE_TOTAL)
			diff->scales[type] = ratio(new->magnitudes[type], old->magnitudes[type]);
		else
			diff->scales[type] = ratio(new->info.duration_ns, old->info.duration_ns);
	}
	diff->scaled_to = normalization == NORMALIZE_TOTAL ? "total" : "duration";
}

static int save_diff(struct job *job, const struct diff *diff)
{
	const char *output = job->arguments.choice.output;
	struct file_draft draft;
	int err = file_begin(&draft, output, &job->error);

	if (err)
		return err;
	progress_step("writing %s", basename(output));
	err = html_write_diff(diff, job->arguments.threads, &draft.out);
	if (!err)
		return file_commit(&draft, &job->error);
	file_discard(&draft);
	return profile_explain(err, &job->error);
}

static int load_side(struct job *job, size_t side)
{
	return report_inputs_load(&job->arguments.paths[side], 1, &job->arguments.choice,
				  &job->profiles[side], &job->error);
}

static int run_diff(struct job *job)
{
	const struct report_arguments *arguments = &job->arguments;
	struct diff diff = { .titles = { arguments->paths[DIFF_OLD], arguments->paths[DIFF_NEW] } };
	int err = load_side(job, DIFF_OLD) ?: load_side(job, DIFF_NEW) ?: check_comparable(job) ?: apply_filters(job, false);

	if (err)
		return err;
	job->profiles[DIFF_OLD]->main_type = job->profiles[DIFF_NEW]->main_type;
	normalize(job, &diff);
	err = apply_filters(job, true) ?: check_matched(job);
	diff.profiles[DIFF_OLD] = job->profiles[DIFF_OLD];
	diff.profiles[DIFF_NEW] = job->profiles[DIFF_NEW];
	if (!err && arguments->choice.output)
		err = save_diff(job, &diff);
	progress_end();
	return err ?: finish_printing(job, diff_print(&diff, &arguments->table, stdout));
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
	filter_clear(&job.arguments.filter);
	profile_free(job.profiles[DIFF_OLD]);
	profile_free(job.profiles[DIFF_NEW]);
	return failed;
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
