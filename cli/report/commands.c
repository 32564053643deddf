#include "cli/report/commands.h"

#include "cli/cli.h"
#include "cli/progress.h"
#include "cli/report/arguments.h"
#include "cli/report/pause_list.h"
#include "cli/report/span_list.h"
#include "cli/report/top.h"
#include "cli/report/typical.h"
#include "formats/describe.h"
#include "formats/page/html.h"
#include "platform/os/file.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* One command at work. */
struct job {
	struct report_arguments arguments;
	struct profile *profiles[DIFF_SIDES];
	struct profile *unfocused[DIFF_SIDES]; /* for the page of a diff */
	bool has_spans, has_regressed;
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
	for (size_t side = 0; side < DIFF_SIDES && job->profiles[side] && !err; side++) {
		job->has_spans |= job->profiles[side]->spans.ids.count > 0;
		err = filter_apply(&job->arguments.filter, focus, &job->profiles[side],
				   &job->error);
	}
	return err;
}

static void warn_of_filters(const struct filter *filter)
{
	struct error flaw;

	progress_end();
	if (filter_check_patterns(filter, &flaw))
		cli_say("%s", flaw.text);
	if (filter->joined_ns)
		cli_say("spans of up to %s were joined to save memory, and --slower-than leaves "
			"those out",
			describe_quantity((double)filter->joined_ns, "nanoseconds").text);
}

static int check_matched(struct job *job)
{
	const struct filter *filter = &job->arguments.filter;

	if (filter_is_empty(filter))
		return 0;
	for (size_t side = 0; side < DIFF_SIDES; side++) {
		if (job->profiles[side] && job->profiles[side]->samples.count) {
			warn_of_filters(filter);
			return 0;
		}
	}
	if (filter_picks_spans(filter) && !job->has_spans)
		return filter_explain_no_spans(&job->error);
	return filter_check_patterns(filter, &job->error)
		       ?: error_set(&job->error, ENOENT, "no sample passes the filters");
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
	struct output_style style = { .threads = arguments->threads, .title = arguments->paths[0] };
	int err = load_all(job) ?: apply_filters(job, true) ?: check_matched(job);

	if (err)
		return err;
	if (!arguments->keeps_times)
		times_forget(job->profiles[0]);
	if (arguments->to_stdout)
		progress_end();
	else
		progress_step("writing %s", basename(output));
	return output_save_as(job->profiles[0], output, arguments->format, &style, &job->error);
}

/* Where the types differ, the one that is shown must be the same. Others that both have stay. */
static int share_types(struct job *job)
{
	char *const *paths = job->arguments.paths;
	struct profile *old = job->profiles[DIFF_OLD], *new = job->profiles[DIFF_NEW];
	char old_types[PROFILE_TYPES_TEXT], new_types[PROFILE_TYPES_TEXT];
	bool shares_any = false;

	if (profile_same_types(old, new))
		return 0;
	if (profile_type_like(old, new, new->main_type) == old->main_type)
		return profile_keep_types_of(old, new) && profile_keep_types_of(new, old)
			       ? 0
			       : profile_explain(-ENOMEM, &job->error);
	for (size_t type = 0; type < new->type_count; type++)
		shares_any |= profile_type_like(old, new, type) < old->type_count;
	return error_set(&job->error, EINVAL,
			 "cannot compare different types: %s holds %s, but %s holds %s%s",
			 paths[DIFF_OLD], profile_describe_types(old, old_types), paths[DIFF_NEW],
			 profile_describe_types(new, new_types),
			 shares_any ? "; --type picks one that both have" : "");
}

/* A gate must not pass because nothing was profiled. */
static int check_comparable(struct job *job)
{
	char *const *paths = job->arguments.paths;

	for (size_t side = 0; side < DIFF_SIDES; side++)
		if (job->arguments.gate.growth >= 0 &&
		    !job->profiles[side]->magnitudes[job->profiles[side]->main_type])
			return error_set(&job->error, EINVAL,
					 "%s has no samples, so --fail-above cannot judge",
					 paths[side]);
	for (size_t side = 0; side < DIFF_SIDES; side++)
		if (job->arguments.normalization == NORMALIZE_DURATION &&
		    !job->profiles[side]->info.duration_ns)
			return error_set(&job->error, EINVAL,
					 "%s does not say how long it ran: use --normalize total",
					 paths[side]);
	return share_types(job);
}

static double ratio(int64_t after, int64_t before)
{
	return after && before ? (double)after / (double)before : 1;
}

static double find_typical_change(const struct job *job, const struct diff *diff)
{
	const struct profile *profiles[] = { job->profiles[DIFF_OLD], job->profiles[DIFF_NEW] };
	double weights[DIFF_SIDES];

	for (size_t side = 0; side < DIFF_SIDES; side++)
		weights[side] = fmax(diff_stack_weight(diff, side, profiles[side]), 1);
	return typical_change(profiles, weights);
}

/* Comes before --focus, or the focused code could never be seen to grow against the rest. */
static int normalize(struct job *job, struct diff *diff)
{
	static const char *const names[] = { [NORMALIZE_TOTAL] = "total",
					     [NORMALIZE_DURATION] = "duration",
					     [NORMALIZE_TYPICAL] = "typical function" };
	const struct profile *old = job->profiles[DIFF_OLD], *new = job->profiles[DIFF_NEW];
	enum normalization normalization = job->arguments.normalization;
	double typical = normalization == NORMALIZE_TYPICAL ? find_typical_change(job, diff) : 1;

	for (size_t type = 0; type < new->type_count; type++) {
		if (normalization == NORMALIZE_NONE || profile_type_is_level(new, type))
			diff->scales[type] = 1;
		else if (normalization == NORMALIZE_TOTAL)
			diff->scales[type] = ratio(new->magnitudes[type], old->magnitudes[type]);
		else if (normalization == NORMALIZE_TYPICAL)
			diff->scales[type] = typical;
		else
			diff->scales[type] = ratio(new->info.duration_ns, old->info.duration_ns);
	}
	diff->scaled_to = names[normalization];
	return typical > 0 ? 0 : profile_explain(-ENOMEM, &job->error);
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

/* The page scales again when a thread or label is picked, and needs for that what --focus drops. */
static int keep_unfocused(struct job *job, struct diff *diff)
{
	if (!job->arguments.choice.output || filter_is_empty(&job->arguments.filter))
		return 0;
	for (size_t side = 0; side < DIFF_SIDES; side++) {
		diff->unfocused[side] = job->unfocused[side] = profile_copy_part(
			job->profiles[side], &(struct profile_part){ .without_times = true });
		if (!job->unfocused[side])
			return profile_explain(-ENOMEM, &job->error);
	}
	return 0;
}

static int run_diff(struct job *job)
{
	const struct report_arguments *arguments = &job->arguments;
	struct diff diff = { .titles = { arguments->paths[DIFF_OLD], arguments->paths[DIFF_NEW] },
			     .gate = arguments->gate.growth >= 0 ? &arguments->gate : NULL };
	int err = load_side(job, DIFF_OLD) ?: load_side(job, DIFF_NEW) ?: check_comparable(job);

	for (size_t side = 0; !err && side < DIFF_SIDES; side++)
		for (size_t type = 0; type < job->profiles[side]->type_count; type++)
			diff.stack_weights[side][type] =
				describe_stack_weight(job->profiles[side], type);
	err = err ?: apply_filters(job, false);
	if (err)
		return err;
	job->profiles[DIFF_OLD]->main_type = job->profiles[DIFF_NEW]->main_type;
	err = normalize(job, &diff) ?: keep_unfocused(job, &diff) ?: apply_filters(job, true) ?: check_matched(job);
	for (size_t side = 0; side < DIFF_SIDES; side++) {
		times_forget(job->profiles[side]);
		diff.profiles[side] = job->profiles[side];
	}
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
	filter_clear(&job.arguments.filter);
	for (size_t side = 0; side < DIFF_SIDES; side++) {
		profile_free(job.profiles[side]);
		profile_free(job.unfocused[side]);
	}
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
