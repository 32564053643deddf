#include "cli/report/job.h"

#include "cli/cli.h"
#include "cli/progress.h"
#include "formats/describe.h"

#include <errno.h>

struct filter *job_filter(struct job *job, enum diff_side side)
{
	struct report_arguments *arguments = &job->arguments;

	return arguments->command == REPORT_DIFF ? &arguments->sides[side].filter
						 : &arguments->filter;
}

/* One directory may be both sides. */
static int list(struct job *job, enum diff_side side, struct listing **listing)
{
	const struct report_arguments *arguments = &job->arguments;
	size_t own = arguments->path_count > 1 ? side : 0;

	*listing = job->given_listing ?: &job->listings[own];
	if ((*listing)->count)
		return 0;
	return listing_add(*listing, arguments->paths + own,
			   arguments->command == REPORT_DIFF ? 1 : arguments->path_count,
			   arguments->choice.output, &job->error);
}

static bool needs_label(const char *key, const void *context)
{
	const struct report_arguments *arguments = context;

	return arguments->keeps_labels || filter_asks_for_label(&arguments->filter, key) ||
	       filter_asks_for_label(&arguments->sides[DIFF_OLD].filter, key) ||
	       filter_asks_for_label(&arguments->sides[DIFF_NEW].filter, key) ||
	       grouping_needs_label(&arguments->top.by, key);
}

static struct input_choice choice_of(struct job *job, enum diff_side side)
{
	const struct report_side *own = &job->arguments.sides[side];
	struct input_choice choice = job->arguments.choice;
	struct filter *filter = job_filter(job, side);

	choice.from = own->from.is_given ? own->from : choice.from;
	choice.to = own->to.is_given ? own->to : choice.to;
	choice.last_ns = own->last_ns ?: own->from.is_given ? 0 : choice.last_ns;
	choice.filter = filter;
	choice.span_filter = filter_picks_spans(filter) ? filter : NULL;
	choice.labels = (struct label_needs){ needs_label, &job->arguments };
	return choice;
}

/* Zero unless there are several to choose from. */
static unsigned events_to_choose(const struct input_choice *choice, const struct listing *listing)
{
	unsigned events = choice->has_event || choice->event_name ? 0 : listing_events(listing);

	return __builtin_popcount(events) > 1 ? events : 0;
}

int job_load(struct job *job, enum diff_side side)
{
	struct input_choice choice = choice_of(job, side);
	struct listing *listing;
	int err = list(job, side, &listing);
	unsigned events = err ? 0 : events_to_choose(&choice, listing);

	if (events) {
		choice.has_event = true;
		choice.event = report_inputs_main_event(events, choice.type);
	}
	if (events && !choice.type && side == DIFF_OLD) {
		progress_end();
		cli_say("this is of %s; --event picks %s", event_name(choice.event),
			event_list(events & ~EVENT_BIT(choice.event), ", ", " or ").text);
	}
	return err ?: report_inputs_load(listing, &choice, &job->profiles[side], &job->error);
}

static int apply_filter(struct job *job, enum diff_side side, bool focus, struct profile **profile)
{
	progress_step("filtering");
	job->has_spans |= (*profile)->spans.ids.count > 0;
	return filter_apply(job_filter(job, side), focus, profile, &job->error);
}

int job_apply_filters(struct job *job, bool focus)
{
	int err = 0;

	for (enum diff_side side = 0; side < DIFF_SIDES && job->profiles[side] && !err; side++)
		err = apply_filter(job, side, focus, &job->profiles[side]);
	return err;
}

/* An event that has nothing in the chosen time is left out. */
static int load_each_event(struct job *job, struct listing *listing, unsigned events)
{
	struct input_choice choice = choice_of(job, DIFF_OLD);
	const char *type = choice.type;
	enum event main_event = report_inputs_main_event(events, type);
	int err = 0;

	choice.has_event = true;
	for (choice.event = 0; choice.event < EVENT_COUNT && !err; choice.event++) {
		struct profile **profile = &job->events.profiles[choice.event];

		if (!(events & EVENT_BIT(choice.event)))
			continue;
		choice.type = choice.event == main_event ? type : NULL;
		err = report_inputs_load(listing, &choice, profile, &job->error)
			      ?: apply_filter(job, DIFF_OLD, true, profile);
		err = err == -ENOENT ? 0 : err;
	}
	return err ?: bundle_events(&job->events) ? 0 : -ENOENT;
}

int job_load_events(struct job *job, bool (*holds_together)(unsigned events))
{
	struct listing *listing;
	int err = list(job, DIFF_OLD, &listing);
	unsigned events = err ? 0 : events_to_choose(&job->arguments.choice, listing);

	if (events && holds_together(events))
		return load_each_event(job, listing, events);
	return err ?: job_load(job, DIFF_OLD) ?: job_apply_filters(job, true);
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

static bool has_samples(const struct profile *profile)
{
	return profile && profile->samples.count;
}

static int explain_no_match(struct job *job, const struct filter *filter, const char *whose)
{
	if (filter_picks_spans(filter) && !job->has_spans)
		return filter_explain_no_spans(&job->error);
	return filter_check_patterns(filter, &job->error)
		       ?: error_set(&job->error, ENOENT, "no sample%s passes the filters", whose);
}

int job_check_matched(struct job *job)
{
	enum diff_side last = job->profiles[DIFF_NEW] ? DIFF_NEW : DIFF_OLD;
	bool has_any = has_samples(job->profiles[DIFF_OLD]) || has_samples(job->profiles[DIFF_NEW]);
	struct filter *filter = job_filter(job, last);

	for (enum event event = 0; event < EVENT_COUNT; event++)
		has_any |= has_samples(job->events.profiles[event]);
	for (enum diff_side side = 0; side <= last; side++)
		if (job->arguments.sides[side].has_own_filter && !has_samples(job->profiles[side]))
			return explain_no_match(job, job_filter(job, side),
						side == DIFF_OLD ? " of OLD" : " of NEW");
	if (last == DIFF_NEW)
		filter_pool_findings(filter, job_filter(job, DIFF_OLD));
	if (filter_is_empty(filter))
		return 0;
	if (!has_any)
		return explain_no_match(job, filter, "");
	warn_of_filters(filter);
	return 0;
}

void job_clear(struct job *job)
{
	report_arguments_clear(&job->arguments);
	bundle_clear(&job->events);
	for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
		listing_clear(&job->listings[side]);
		profile_free(job->profiles[side]);
		profile_free(job->unfocused[side]);
	}
}
