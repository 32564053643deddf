/* Reads the files up to three times: for the earliest start or the last end, if times count from
 * it; for their samples; and for the ends of spans that those leave open. Each pass takes only what
 * it needs. */
#include "cli/report/inputs.h"

#include "agent/store/journal.h"
#include "cli/cli.h"
#include "cli/lines/lines.h"
#include "cli/progress.h"
#include "cli/report/ahead.h"
#include "cli/report/loader.h"
#include "formats/blame.h"
#include "formats/describe.h"
#include "formats/input.h"
#include "platform/os/clock.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* How far outside its window a sample may lie. One that comes late is in the next window. */
#define WINDOW_MARGIN_NS (60 * (int64_t)SECOND)

enum {
	LEAST_BYTES_TO_SETTLE = 1 << 20,
	/* Fewer are read quickly enough by one thread, in less memory. */
	LEAST_WINDOWS_TO_SHARE = 128,
};

/* The times that the samples of a file may have. */
static struct time_range reach_of(const struct listed_file *file)
{
	if (!listing_is_window(file))
		return (struct time_range){ 0, INT64_MAX };
	return (struct time_range){ file->window.info.time_ns - WINDOW_MARGIN_NS,
				    MIN(profile_end_ns(&file->window.info),
					INT64_MAX - WINDOW_MARGIN_NS) +
					    WINDOW_MARGIN_NS };
}

/* Replaces the profile with its part in the time range, or with NULL if it has none. */
static int cut_to_time_range(struct loader *loader, struct profile **profile)
{
	struct profile *whole = *profile;
	uint32_t resolution_ms = whole->times.resolution_ms;
	bool overlaps = profile_overlaps(&whole->info, &loader->time_range);

	if (overlaps && !resolution_ms)
		return 0;
	/* A sample may be a moment older than the profile that it was read into. */
	*profile = resolution_ms ? profile_copy_part(whole,
						     &(struct profile_part){
							     .time_range = &loader->time_range })
				 : NULL;
	profile_free(whole);
	if (!*profile)
		return resolution_ms ? profile_explain(-ENOMEM, loader->error) : 0;
	if (overlaps || (*profile)->samples.count) {
		loader->coarsest_ms = MAX(loader->coarsest_ms, resolution_ms);
	} else {
		profile_free(*profile);
		*profile = NULL;
	}
	return 0;
}

static int check_types(struct loader *loader, const char *path, struct profile *profile)
{
	const struct profile *first = loader->timeline.merged;
	char ours[PROFILE_TYPES_TEXT], theirs[PROFILE_TYPES_TEXT];

	if (!first)
		loader->first_path = path;
	if (!first || profile_same_types(first, profile))
		return 0;

	size_t type = loader->choice->type ? profile_type_named(first, loader->choice->type)
					   : first->type_count;

	if (type < first->type_count &&
	    profile_type_like(profile, first, type) < profile->type_count)
		return timeline_share_types(&loader->timeline, profile)
			       ? 0
			       : profile_explain(-ENOMEM, loader->error);
	return error_set(loader->error, EINVAL,
			 "cannot add different types: %s holds %s, but %s holds %s%s",
			 loader->first_path, profile_describe_types(first, ours), path,
			 profile_describe_types(profile, theirs),
			 loader->choice->has_event ? "" : "; --event picks one event");
}

/* Waiting for the times and spans to double keeps the work in proportion. */
static int settle_spans(struct loader *loader)
{
	struct profile *sum = loader->timeline.merged;

	if (!loader->choice->span_filter || !loader->choice->without_times ||
	    times_memory(&sum->times) + spans_memory(&sum->spans) <
		    2 * loader->settled_bytes + LEAST_BYTES_TO_SETTLE)
		return 0;
	if (!filter_settle_spans(loader->choice->span_filter, sum))
		return profile_explain(-ENOMEM, loader->error);
	loader->settled_bytes = times_memory(&sum->times) + spans_memory(&sum->spans);
	return 0;
}

/* Takes the profile. */
static int add_profile(struct loader *loader, struct listed_file *file, struct profile *profile,
		       bool needs_cut)
{
	const struct input_choice *choice = loader->choice;
	int err = 0;

	if (!file->is_regular && !spans_merge_all(&file->spans, &profile->spans))
		err = profile_explain(-ENOMEM, loader->error);
	if (!err && needs_cut)
		err = cut_to_time_range(loader, &profile);
	if (!err && profile && loader->reader) {
		loader->taken++;
		err = loader->reader->take(&profile, loader->reader->context, loader->error);
	}
	if (!err && profile && choice->blames && !blame_apply(profile))
		err = profile_explain(-ENOMEM, loader->error);
	if (err || !profile || loader->reader || (err = check_types(loader, file->path, profile))) {
		profile_free(profile);
		return err;
	}

	char finished[PATH_MAX];
	struct timeline_input input = { .is_window = listing_is_window(file) ||
						     journal_finished_path(file->path, finished),
					.is_chosen = loader_is_chosen(loader, profile) };

	if (choice->observe &&
	    (err = choice->observe(profile, input, choice->observer, loader->error))) {
		profile_free(profile);
		return err;
	}
	if (choice->weighs_stacks)
		times_note_moments(profile);
	if (choice->without_times && !choice->span_filter)
		times_forget(profile);
	return timeline_add(&loader->timeline, profile, input, loader->error)
		       ?: settle_spans(loader);
}

static bool is_window_outside(const struct loader *loader, const struct listed_file *file)
{
	struct time_range reach = reach_of(file);

	return loader_is_window_of_other_event(loader->choice, file) ||
	       (listing_is_window(file) && (reach.to_ns <= loader->time_range.from_ns ||
					    reach.from_ns >= loader->time_range.to_ns));
}

/* It has a time range if the file must be cut. */
static struct reading reading_for_samples(const struct loader *loader,
					  const struct listed_file *file)
{
	const struct input_choice *choice = loader->choice;
	const struct time_range *chosen = &loader->time_range;
	struct time_range reach = reach_of(file);
	bool needs_cut = loader_has_time_range(choice) &&
			 (!listing_is_window(file) || reach.from_ns < chosen->from_ns ||
			  reach.to_ns > chosen->to_ns);
	/* describe_stack_weight has no use for the times of wall, which are by far the most. */
	bool weighs_stacks = choice->weighs_stacks && file->window_event != EVENT_WALL;

	return (struct reading){ .without_times = choice->without_times && !weighs_stacks &&
						  !choice->blames && !choice->observe,
				 .needs_spans = choice->span_filter || loader->reader,
				 .time_range = needs_cut ? chosen : NULL };
}

static int add_samples(struct loader *loader, struct listed_file *file)
{
	struct reading reading = reading_for_samples(loader, file);
	struct profile *profile = file->kept;

	file->kept = NULL;

	int err = profile ? 0 : loader_read_chosen(loader, file, reading, &profile);

	return profile ? add_profile(loader, file, profile, reading.time_range) : err;
}

/* Context: any thread. What fails here, or has notes, is read again in its turn and told of. */
static void read_early(size_t job, void *context)
{
	const struct loader *loader = context;
	struct listed_file *file = loader->wanted[job];
	struct reading reading = reading_for_samples(loader, file);
	struct profile *profile = NULL;
	struct error unused;

	if (!listing_is_window(file) || input_load(file->path, &reading, &profile, &unused))
		profile = NULL;
	if (reading.notes.size || reading.has_chosen)
		profile_free(profile);
	else
		file->early = profile;
	writer_close(&reading.notes);
}

static int add_all_samples(struct loader *loader)
{
	struct input_choice *choice = loader->choice;
	struct ahead ahead = { .work = read_early, .context = loader };
	size_t count = 0;
	int err = 0;

	loader->wanted = calloc(loader->listing->count, sizeof(struct listed_file *));
	if (!loader->wanted)
		return profile_explain(-ENOMEM, loader->error);
	for (size_t i = 0; i < loader->listing->count; i++) {
		struct listed_file *file = &loader->listing->files[i];

		if (!file->is_left_out && is_window_outside(loader, file))
			loader_pass_over(loader, file);
		else if (!file->is_left_out)
			loader->wanted[count++] = file;
	}
	choice->without_times |=
		choice->most_files_with_times && count > choice->most_files_with_times;
	ahead.count = count;
	if (count >= LEAST_WINDOWS_TO_SHARE)
		ahead_start(&ahead);
	for (size_t job = 0; job < count && !err; job++) {
		ahead_await(&ahead, job);
		err = choice->is_cancelled && choice->is_cancelled(choice->observer)
			      ? error_set(loader->error, ECANCELED, "nobody waits for the result")
			      : add_samples(loader, loader->wanted[job]);
	}
	ahead_stop(&ahead);
	free(loader->wanted);
	return err;
}

/* INT64_MAX if no span is open. */
static int64_t earliest_open_ns(const struct spans *spans)
{
	int64_t earliest_ns = INT64_MAX;

	for (uint32_t number = 1; number <= spans->ids.count; number++)
		if (spans_at(spans, number)->state == SPAN_OPEN)
			earliest_ns = MIN(earliest_ns, spans_at(spans, number)->start_ns);
	return earliest_ns;
}

/* A span's end may be in a file outside the time range, or have been dropped by settle_spans. */
static int find_span_ends(struct loader *loader, struct spans *spans)
{
	struct reading reading = { .without_times = true, .needs_spans = true };
	int64_t open_ns = earliest_open_ns(spans);
	int err = 0;

	for (size_t i = 0; i < loader->listing->count && !err && open_ns < INT64_MAX; i++) {
		struct listed_file *file = &loader->listing->files[i];
		struct profile *profile = NULL;

		if (file->is_left_out || loader_is_window_of_other_event(loader->choice, file) ||
		    reach_of(file).to_ns < open_ns)
			continue;
		if (file->is_regular && (file->has_spans || !file->was_read))
			err = loader_read_chosen(loader, file, reading, &profile);
		spans_update(spans, profile ? &profile->spans : &file->spans);
		profile_free(profile);
		open_ns = earliest_open_ns(spans);
	}
	return err;
}

static bool may_lack_span_ends(const struct loader *loader)
{
	const struct input_choice *choice = loader->choice;

	if (!choice->without_times)
		return loader->listing->count > 1 && loader_has_time_range(choice);
	return loader->listing->count > 1 && choice->span_filter &&
	       choice->span_filter->has_slower_than;
}

static int explain_none(const struct loader *loader)
{
	if (!loader->seen)
		return error_set(loader->error, ENOENT, "no profile can be read");
	if (!loader->of_event && *loader->lack.text)
		return error_set(loader->error, ENOENT, "%s", loader->lack.text);
	if (!loader->of_event)
		return error_set(loader->error, ENOENT, "no profile is of the event %s",
				 loader->choice->event_name ?: event_name(loader->choice->event));
	return error_set(
		loader->error, ENOENT, "no profile is of that time; they run from %s to %s",
		describe_time(loader->earliest_ns).text, describe_time(loader->latest_ns).text);
}

enum event report_inputs_main_event(unsigned events, const char *type)
{
	for (enum event event = 0; type && event < EVENT_COUNT; event++)
		for (size_t i = 0; i < EVENT_MAX_TYPES && event_table[event].types[i].name; i++)
			if (events & EVENT_BIT(event) &&
			    strcasecmp(event_table[event].types[i].name, type) == 0)
				return event;
	return (enum event)__builtin_ctz(events);
}

int report_inputs_choose_type(struct profile *profile, const char *name, struct error *error)
{
	size_t type = name ? profile_type_named(profile, name) : profile->main_type;
	char types[PROFILE_TYPES_TEXT];

	if (type == profile->type_count)
		return error_set(error, EINVAL, "there is no sample type '%s', only %s", name,
				 profile_describe_types(profile, types));
	profile->main_type = type;
	return 0;
}

static int load_chosen(struct loader *loader)
{
	int err = loader_find_time_range(loader);

	if (loader->reader) {
		struct time_range *range = &loader->time_range;
		int64_t margin_ns = loader->reader->margin_ns;

		*loader->reader->time_range = *range;
		*range =
			(struct time_range){ MAX(range->from_ns - margin_ns, 0),
					     MIN(range->to_ns, INT64_MAX - margin_ns) + margin_ns };
	}
	err = err ?: add_all_samples(loader);
	return err || loader->timeline.merged || loader->taken ? err : explain_none(loader);
}

static void warn_of_coarse_times(uint32_t resolution_ms)
{
	progress_end();
	cli_say("times were coarsened to %u ms to save memory, so --from and --to are no finer",
		resolution_ms);
}

static int add_lines(struct profile **profile, struct error *error)
{
	struct lines lines = { .tells_of_missing = true };
	int err = lines_add(&lines, profile, error);

	lines_clear(&lines);
	return err;
}

int report_inputs_read(char *const *paths, size_t count, const struct input_choice *choice,
		       const struct input_reader *reader, struct error *error)
{
	struct listing listing = { 0 };
	struct input_choice own = *choice;
	struct loader loader = {
		.choice = &own, .reader = reader, .listing = &listing, .error = error
	};
	int err =
		listing_add(&listing, paths, count, choice->output, error) ?: load_chosen(&loader);

	listing_clear(&listing);
	return err;
}

int report_inputs_load(struct listing *listing, const struct input_choice *choice,
		       struct profile **profile, struct error *error)
{
	struct input_choice own = *choice;
	struct loader loader = {
		.choice = &own, .listing = listing, .timeline.needs = choice->labels, .error = error
	};
	int err = load_chosen(&loader) ?: timeline_finish(&loader.timeline, profile, error);

	if (!err && may_lack_span_ends(&loader))
		err = find_span_ends(&loader, &(*profile)->spans);
	timeline_clear(&loader.timeline);
	listing_rewind(listing);
	if (!err && loader.coarsest_ms > 1)
		warn_of_coarse_times(loader.coarsest_ms);
	err = err ?: report_inputs_choose_type(*profile, choice->type, error);
	return err || !choice->adds_lines ? err : add_lines(profile, error);
}
