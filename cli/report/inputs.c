/* Reads the files up to three times: for the earliest start or the last end, if times count from
 * it; for their samples; and for the ends of spans that those leave open. Each pass takes only what
 * it needs. */
#include "cli/report/inputs.h"

#include "agent/store/journal.h"
#include "cli/cli.h"
#include "cli/lines/lines.h"
#include "cli/progress.h"
#include "cli/report/ahead.h"
#include "formats/blame.h"
#include "formats/describe.h"
#include "formats/folded/folded.h"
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

struct loader {
	const struct input_choice *choice;
	const struct input_reader *reader; /* NULL if the profiles are added up */
	size_t taken;
	struct listing *listing;
	struct listed_file **wanted; /* those that may have chosen samples */
	struct time_range time_range;
	struct timeline timeline;
	const char *first_path;
	size_t seen, of_event;
	int64_t earliest_ns, latest_ns; /* of the profiles of the event */
	uint32_t coarsest_ms;		/* the resolution of those that were cut */
	size_t settled_bytes;		/* what the last settling of spans left */
	struct error lack;		/* why a file of several events did not count */
	struct error *error;
};

static bool has_time_range(const struct input_choice *choice)
{
	return choice->from.is_given || choice->to.is_given || choice->last_ns;
}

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

static bool is_window_of_other_event(const struct input_choice *choice,
				     const struct listed_file *file)
{
	return listing_is_window(file) &&
	       (choice->event_name || (choice->has_event && choice->event != file->window_event));
}

static void note_time(struct loader *loader, const struct profile_info *info)
{
	if (!loader->of_event++ || info->time_ns < loader->earliest_ns)
		loader->earliest_ns = info->time_ns;
	loader->latest_ns = MAX(loader->latest_ns, profile_end_ns(info));
}

static void pass_over(struct loader *loader, const struct listed_file *window)
{
	loader->seen++;
	if (!is_window_of_other_event(loader->choice, window))
		note_time(loader, &window->window.info);
}

static void say_notes(const char *path, struct writer *notes)
{
	for (const char *note = writer_string(notes), *end; (end = strchr(note, '\n'));
	     note = end + 1) {
		progress_end();
		cli_say("%s: %.*s", path, (int)(end - note), note);
	}
}

static int read_file(struct loader *loader, struct listed_file *file, struct reading *reading,
		     struct profile **profile)
{
	const char *path = file->path;
	char finished[PATH_MAX];

	progress_step("reading %zu of %zu: %s", (size_t)(file - loader->listing->files) + 1,
		      loader->listing->count, basename(path));

	*profile = file->early;
	file->early = NULL;

	int err = *profile ? 0
		  : journal_finished_path(path, finished)
			  ? journal_read(path, profile, loader->error)
			  : input_load(strcmp(path, "-") == 0 ? "/dev/stdin" : path, reading,
				       profile, loader->error);

	if (!file->was_read)
		say_notes(path, &reading->notes);
	writer_close(&reading->notes);
	file->was_read = true;
	return err;
}

/* Returns 0 if the other files can do without this one. Retention may delete a file after the
 * listing, and a machine that goes down leaves files empty or cut off. */
static int excuse(struct loader *loader, const struct listed_file *file, int err)
{
	if (err == -READING_LACKS_EVENT &&
	    (loader->choice->has_event || loader->choice->event_name)) {
		loader->seen++;
		loader->lack = *loader->error;
		return 0;
	}
	if (!file->is_in_directory || (err != -ENOENT && err != -EINVAL))
		return err;
	if (err == -EINVAL) {
		progress_end();
		cli_say("%s; it is left out", loader->error->text);
	}
	return 0;
}

/* Returns 1 if the profile counts, 0 if it does not, or an error. */
static int check_profile(struct loader *loader, const char *path, struct profile *profile)
{
	const struct input_choice *choice = loader->choice;

	if (choice->unit && !folded_name_unit(profile, choice->unit))
		return error_set(loader->error, EINVAL,
				 "--unit is for folded stacks, and %s has units of its own", path);
	if (choice->has_event && !profile_is_of_event(profile, choice->event))
		return 0;
	if (has_time_range(choice) && !profile->info.time_ns)
		return error_set(loader->error, EINVAL,
				 "%s does not say when it was recorded, which --from and --to need",
				 path);
	return 1;
}

/* `reading` says which times are needed. Gives no profile, and no error, for a file that does not
 * count. */
static int read_chosen(struct loader *loader, struct listed_file *file, struct reading reading,
		       struct profile **profile)
{
	const struct input_choice *choice = loader->choice;

	reading.has_event = choice->has_event;
	reading.event = choice->event;
	reading.event_name = choice->event_name;
	reading.type = choice->type;
	*profile = NULL;

	int err = read_file(loader, file, &reading, profile);

	file->is_left_out = true;
	if (err) {
		*profile = NULL;
		return excuse(loader, file, err);
	}
	loader->seen++;

	int counts = choice->event_name && !reading.has_chosen
			     ? 0
			     : check_profile(loader, file->path, *profile);

	if (counts <= 0) {
		profile_free(*profile);
		*profile = NULL;
		return counts;
	}
	file->is_left_out = false;
	file->has_spans = (*profile)->spans.ids.count > 0;
	note_time(loader, &(*profile)->info);
	return 0;
}

static int find_earliest(struct loader *loader, struct listed_file *file)
{
	bool keeps = !file->is_regular || loader->listing->count == 1;
	struct profile *profile;

	if (listing_is_window(file)) {
		pass_over(loader, file);
		return 0;
	}

	int err = read_chosen(loader, file, (struct reading){ .without_times = !keeps }, &profile);

	if (keeps)
		file->kept = profile;
	else
		profile_free(profile);
	return err;
}

static bool is_chosen(const struct loader *loader, const struct profile *profile)
{
	return loader->choice->filter && filter_chooses_process(loader->choice->filter, profile);
}

static int64_t known_end_ns(const struct listed_file *file)
{
	return listing_is_window(file) ? profile_end_ns(&file->window.info) : INT64_MAX;
}

static int latest_first(const void *left, const void *right)
{
	int64_t a = known_end_ns(*(struct listed_file *const *)left);
	int64_t b = known_end_ns(*(struct listed_file *const *)right);

	return (a < b) - (a > b);
}

/* A merged file has samples after its end, since its duration leaves out the gaps. */
static int64_t last_moment_ns(const struct profile *profile)
{
	int64_t end_ns = profile_end_ns(&profile->info);

	for (size_t i = 0; i < profile->times.count; i++)
		end_ns = MAX(end_ns,
			     (profile->times.occurrences[i].time_ms + 1) * (int64_t)MILLISECOND);
	return end_ns;
}

/* The end of the processes that the filter chooses, or of all if it chooses none. */
static int find_last_end(struct loader *loader, int64_t *end_ns)
{
	const struct filter *filter = loader->choice->filter;
	size_t count = loader->listing->count;
	struct listed_file **files = calloc(count, sizeof(struct listed_file *));
	bool may_choose = filter && filter_asks_for_label(filter, NULL);
	int64_t of_all = 0, of_chosen = 0;
	int err = files ? 0 : profile_explain(-ENOMEM, loader->error);

	for (size_t i = 0; files && i < count; i++)
		files[i] = &loader->listing->files[i];
	if (files)
		qsort(files, count, sizeof(struct listed_file *), latest_first);
	for (size_t i = 0; files && !err && i < count; i++) {
		struct listed_file *file = files[i];
		struct profile *profile = file->kept;

		if (known_end_ns(file) <= (may_choose ? of_chosen : of_all))
			break;
		if (!profile && !file->is_left_out &&
		    !is_window_of_other_event(loader->choice, file))
			err = read_chosen(
				loader, file,
				(struct reading){ .without_times = listing_is_window(file) },
				&profile);
		if (!profile)
			continue;
		of_all = MAX(of_all, last_moment_ns(profile));
		if (is_chosen(loader, profile))
			of_chosen = MAX(of_chosen, last_moment_ns(profile));
		file->kept = file->is_regular ? NULL : profile;
		if (file->is_regular)
			profile_free(profile);
	}
	free(files);
	*end_ns = of_chosen ?: of_all ?: INT64_MAX;
	return err;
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
					.is_chosen = is_chosen(loader, profile) };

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

	return is_window_of_other_event(loader->choice, file) ||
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
	bool needs_cut = has_time_range(choice) &&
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

	int err = profile ? 0 : read_chosen(loader, file, reading, &profile);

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
	struct ahead ahead = { .work = read_early, .context = loader };
	size_t count = 0;
	int err = 0;

	loader->wanted = calloc(loader->listing->count, sizeof(struct listed_file *));
	if (!loader->wanted)
		return profile_explain(-ENOMEM, loader->error);
	for (size_t i = 0; i < loader->listing->count; i++) {
		struct listed_file *file = &loader->listing->files[i];

		if (!file->is_left_out && is_window_outside(loader, file))
			pass_over(loader, file);
		else if (!file->is_left_out)
			loader->wanted[count++] = file;
	}
	ahead.count = count;
	if (count >= LEAST_WINDOWS_TO_SHARE)
		ahead_start(&ahead);
	for (size_t job = 0; job < count && !err; job++) {
		ahead_await(&ahead, job);
		err = add_samples(loader, loader->wanted[job]);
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

		if (file->is_left_out || is_window_of_other_event(loader->choice, file) ||
		    reach_of(file).to_ns < open_ns)
			continue;
		if (file->is_regular && (file->has_spans || !file->was_read))
			err = read_chosen(loader, file, reading, &profile);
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
		return loader->listing->count > 1 && has_time_range(choice);
	return loader->listing->count > 1 && choice->span_filter &&
	       choice->span_filter->has_slower_than;
}

static int find_earliest_of_all(struct loader *loader)
{
	int err = 0;

	for (size_t i = 0; i < loader->listing->count && !err; i++)
		err = find_earliest(loader, &loader->listing->files[i]);
	return err;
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

static int64_t resolve(const struct loader *loader, const struct moment *moment, int64_t otherwise)
{
	int64_t ns = moment->ns;

	if (!moment->is_given)
		return otherwise;
	/* The start's own millisecond counts whole. */
	int64_t start_ns = loader->earliest_ns - loader->earliest_ns % (int64_t)MILLISECOND;

	return moment->is_offset && __builtin_add_overflow(ns, start_ns, &ns) ? INT64_MAX : ns;
}

static int load_chosen(struct loader *loader)
{
	const struct input_choice *choice = loader->choice;
	bool has_offset = choice->from.is_offset || choice->to.is_offset;
	int err = has_offset ? find_earliest_of_all(loader) : 0;

	loader->time_range = (struct time_range){ resolve(loader, &choice->from, 0),
						  resolve(loader, &choice->to, INT64_MAX) };
	if (!err && choice->last_ns && !choice->to.is_given)
		err = find_last_end(loader, &loader->time_range.to_ns);
	if (choice->last_ns)
		loader->time_range.from_ns =
			loader->time_range.to_ns -
			(int64_t)MIN(choice->last_ns, (uint64_t)loader->time_range.to_ns);
	if (!err && loader->time_range.from_ns >= loader->time_range.to_ns)
		err = error_set(loader->error, EINVAL, "--from must be earlier than --to");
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
	struct loader loader = {
		.choice = choice, .reader = reader, .listing = &listing, .error = error
	};
	int err =
		listing_add(&listing, paths, count, choice->output, error) ?: load_chosen(&loader);

	listing_clear(&listing);
	return err;
}

int report_inputs_load(struct listing *listing, const struct input_choice *choice,
		       struct profile **profile, struct error *error)
{
	struct loader loader = { .choice = choice,
				 .listing = listing,
				 .timeline.needs = choice->labels,
				 .error = error };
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
