#include "cli/report/compare.h"

#include "cli/report/typical.h"
#include "formats/describe.h"

#include <errno.h>
#include <math.h>

/* Where the types differ, the one that is shown must be the same. Others that both have stay. */
static int share_types(struct job *job, const struct diff *diff)
{
	const char *const *paths = diff->titles;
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
static int check_comparable(struct job *job, const struct diff *diff)
{
	const char *const *paths = diff->titles;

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
	return share_types(job, diff);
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

/* The page scales again when a thread or label is picked, and needs for that what --focus drops. */
static int keep_unfocused(struct job *job, struct diff *diff)
{
	if (!job->arguments.draws_page || (filter_is_empty(job_filter(job, DIFF_OLD)) &&
					   filter_is_empty(job_filter(job, DIFF_NEW))))
		return 0;
	for (size_t side = 0; side < DIFF_SIDES; side++) {
		diff->unfocused[side] = job->unfocused[side] = profile_copy_part(
			job->profiles[side], &(struct profile_part){ .without_times = true });
		if (!job->unfocused[side])
			return profile_explain(-ENOMEM, &job->error);
	}
	return 0;
}

int compare_sides(struct job *job, struct diff *diff)
{
	const struct report_arguments *arguments = &job->arguments;

	*diff = (struct diff){ .titles = { arguments->paths[0],
					   arguments->paths[arguments->path_count - 1] },
			       .gate = arguments->gate.growth >= 0 ? &arguments->gate : NULL };

	int err = job_load(job, DIFF_OLD) ?: job_load(job, DIFF_NEW) ?: check_comparable(job, diff);

	for (size_t side = 0; !err && side < DIFF_SIDES; side++)
		for (size_t type = 0; type < job->profiles[side]->type_count; type++)
			diff->stack_weights[side][type] =
				describe_stack_weight(job->profiles[side], type);
	err = err ?: job_apply_filters(job, false);
	if (err)
		return err;
	job->profiles[DIFF_OLD]->main_type = job->profiles[DIFF_NEW]->main_type;
	err = normalize(job, diff) ?: keep_unfocused(job, diff) ?: job_apply_filters(job, true) ?: job_check_matched(job);
	for (size_t side = 0; side < DIFF_SIDES; side++) {
		times_forget(job->profiles[side]);
		diff->profiles[side] = job->profiles[side];
	}
	return err;
}
