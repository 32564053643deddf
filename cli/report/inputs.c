#include "cli/report/inputs.h"

#include "agent/store/journal.h"
#include "cli/cli.h"
#include "cli/lines/lines.h"
#include "cli/progress.h"
#include "cli/report/timeline.h"
#include "formats/describe.h"
#include "formats/folded/folded.h"
#include "formats/input.h"
#include "platform/base/array.h"
#include "platform/os/clock.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

struct loader {
	const struct input_choice *choice;
	struct time_range span;
	/* Offsets count from the earliest input, so a first pass only looks for that. It keeps what
	 * cannot be read twice, by its place among the paths. */
	bool only_surveys;
	struct profile **kept;
	struct timeline timeline;
	struct spans later_ends; /* from profiles outside the chosen time */
	char first_path[PATH_MAX];
	size_t seen, of_event;
	int64_t earliest_ns, latest_ns; /* of those of the event */
	struct error lack;		/* why a file of several events did not count */
	struct error *error;
};

static bool has_span(const struct input_choice *choice)
{
	return choice->from.is_given || choice->to.is_given;
}

/* Returns 1 if the profile counts, 0 if it does not, or an error. */
static int is_chosen(struct loader *loader, const char *path, const struct profile *profile)
{
	const struct input_choice *choice = loader->choice;
	int64_t start = profile->info.time_ns, end = profile_end_ns(&profile->info);

	loader->seen++;
	if (choice->has_event && !profile_is_of_event(profile, choice->event))
		return 0;
	if (!loader->of_event++ || start < loader->earliest_ns)
		loader->earliest_ns = start;
	if (end > loader->latest_ns)
		loader->latest_ns = end;
	if (has_span(choice) && !start)
		return error_set(loader->error, EINVAL,
				 "%s does not say when it was recorded, which --from and --to need",
				 path);
	return !loader->only_surveys;
}

/* Replaces the profile with its part in the span, or with NULL if it has none. */
static int cut_to_span(struct loader *loader, struct profile **profile)
{
	struct profile *whole = *profile;
	bool overlaps = profile_overlaps(&whole->info, &loader->span);

	if (overlaps && !whole->times.resolution_ms)
		return 0;
	/* A sample may be a moment older than the profile that it was read into. */
	*profile = whole->times.resolution_ms
			   ? profile_copy_part(
				     whole, &(struct profile_part){ .time_range = &loader->span })
			   : NULL;

	int err = whole->times.resolution_ms && !*profile ? profile_explain(-ENOMEM, loader->error)
							  : 0;

	profile_free(whole);
	if (*profile && !overlaps && !(*profile)->samples.count) {
		if (!spans_merge_all(&loader->later_ends, &(*profile)->spans))
			err = profile_explain(-ENOMEM, loader->error);
		profile_free(*profile);
		*profile = NULL;
	}
	return err;
}

static int check_types(struct loader *loader, const char *path, struct profile *profile)
{
	const struct profile *first = loader->timeline.merged;
	char ours[PROFILE_TYPES_TEXT], theirs[PROFILE_TYPES_TEXT];

	if (!first)
		snprintf(loader->first_path, sizeof(loader->first_path), "%s", path);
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

static void say_notes(const char *path, struct writer *notes)
{
	for (const char *note = writer_string(notes), *end; (end = strchr(note, '\n'));
	     note = end + 1) {
		progress_end();
		cli_say("%s: %.*s", path, (int)(end - note), note);
	}
}

/* Gives no profile, and no error, for a file that lacks the event which was asked for. */
static int read_profile(struct loader *loader, const char *path, struct profile **profile)
{
	const struct input_choice *choice = loader->choice;
	struct reading reading = { choice->has_event, choice->event, choice->event_name,
				   choice->type, .without_times = choice->without_times };
	char finished[PATH_MAX];
	int err = journal_finished_path(path, finished)
			  ? journal_read(path, profile, loader->error)
			  : input_load(strcmp(path, "-") == 0 ? "/dev/stdin" : path, &reading,
				       profile, loader->error);

	say_notes(path, &reading.notes);
	writer_close(&reading.notes);
	if (!err && choice->event_name && !reading.has_chosen) {
		profile_free(*profile);
		*profile = NULL;
	}
	if (err != -READING_LACKS_EVENT || !reading_names_event(&reading))
		return err;
	loader->lack = *loader->error;
	return 0;
}

/* `kept` may be NULL. Otherwise the first pass leaves the profile there, and the second takes it.
 */
static int load_file(struct loader *loader, const char *path, struct profile **kept)
{
	struct profile *profile = kept ? *kept : NULL;
	bool is_new = !profile;
	int err = is_new ? read_profile(loader, path, &profile) : 0;

	if (err || !profile) {
		loader->seen += !err;
		return err;
	}
	if (is_new && loader->choice->unit && !folded_name_unit(profile, loader->choice->unit)) {
		profile_free(profile);
		return error_set(loader->error, EINVAL,
				 "--unit is for folded stacks, and %s has units of its own", path);
	}

	int chosen = is_chosen(loader, path, profile);

	if (kept)
		*kept = loader->only_surveys ? profile : NULL;
	if (chosen <= 0) {
		if (!kept || !*kept)
			profile_free(profile);
		return chosen;
	}
	err = has_span(loader->choice) ? cut_to_span(loader, &profile) : 0;
	if (!err && profile && !(err = check_types(loader, path, profile)))
		return timeline_add(&loader->timeline, profile, loader->error);
	profile_free(profile);
	return err;
}

static int is_listed(const struct dirent *entry)
{
	char finished[PATH_MAX];

	return entry->d_name[0] != '.' && entry->d_type != DT_DIR &&
	       (input_has_ending(entry->d_name) || journal_finished_path(entry->d_name, finished));
}

static int by_name(const struct dirent **a, const struct dirent **b)
{
	return strcmp((*a)->d_name, (*b)->d_name);
}

static int name_against_entry(const void *name, const void *entry)
{
	return strcmp(name, (*(struct dirent *const *)entry)->d_name);
}

static bool is_same_file(const char *path, const char *other)
{
	struct stat a, b;

	return other && stat(path, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev &&
	       a.st_ino == b.st_ino;
}

static int load_entry(struct loader *loader, const char *directory, struct dirent **entries,
		      size_t count, size_t index)
{
	const char *name = entries[index]->d_name;
	char path[PATH_MAX];

	if (journal_finished_path(name, path) &&
	    bsearch(path, entries, count, sizeof(*entries), name_against_entry))
		return 0;
	snprintf(path, sizeof(path), "%s%s%s", directory,
		 directory[strlen(directory) - 1] == '/' ? "" : "/", name);
	if (is_same_file(path, loader->choice->output))
		return 0;
	progress_step("reading %zu of %zu: %s", index + 1, count, name);

	int err = load_file(loader, path, NULL);

	/* Retention may delete a file after the listing. */
	return err == -ENOENT ? 0 : err;
}

static int load_directory(struct loader *loader, const char *directory)
{
	struct dirent **entries;
	size_t seen = loader->seen;
	int count = scandir(directory, &entries, is_listed, by_name), err = 0;

	if (count < 0)
		return error_from_errno(loader->error, "cannot read %s", directory);
	for (int i = 0; i < count && !err; i++)
		err = load_entry(loader, directory, entries, (size_t)count, (size_t)i);
	while (count--)
		free(entries[count]);
	free(entries);
	if (!err && loader->seen == seen)
		return error_set(loader->error, ENOENT,
				 "%s holds no profiles (.pb.gz, .pprof, .folded, .jfr)", directory);
	return err;
}

static int explain_none(const struct loader *loader)
{
	if (!loader->of_event && *loader->lack.text)
		return error_set(loader->error, ENOENT, "%s", loader->lack.text);
	if (!loader->of_event)
		return error_set(loader->error, ENOENT, "no profile is of the event %s",
				 loader->choice->event_name ?: event_name(loader->choice->event));
	return error_set(
		loader->error, ENOENT, "no profile is of that time; they run from %s to %s",
		describe_time(loader->earliest_ns).text, describe_time(loader->latest_ns).text);
}

static int choose_type(struct profile *profile, const char *name, struct error *error)
{
	size_t type = name ? profile_type_named(profile, name) : profile->main_type;
	char types[PROFILE_TYPES_TEXT];

	if (type == profile->type_count)
		return error_set(error, EINVAL, "there is no sample type '%s', only %s", name,
				 profile_describe_types(profile, types));
	profile->main_type = type;
	return 0;
}

static int load_paths(struct loader *loader, char *const *paths, size_t count)
{
	int err = 0;

	loader->seen = loader->of_event = 0;
	for (size_t i = 0; i < count && !err; i++) {
		struct stat status = { 0 };

		progress_step("reading %s", basename(paths[i]));
		if (stat(paths[i], &status) == 0 && S_ISDIR(status.st_mode))
			err = load_directory(loader, paths[i]);
		else
			err = load_file(loader, paths[i],
					count == 1 || !S_ISREG(status.st_mode) ? &loader->kept[i]
									       : NULL);
	}
	return err;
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

static int load_chosen(struct loader *loader, char *const *paths, size_t count)
{
	const struct input_choice *choice = loader->choice;

	loader->only_surveys = choice->from.is_offset || choice->to.is_offset;

	int err = loader->only_surveys ? load_paths(loader, paths, count) : 0;

	loader->only_surveys = false;
	loader->span = (struct time_range){ resolve(loader, &choice->from, 0),
					    resolve(loader, &choice->to, INT64_MAX) };
	if (!err && loader->span.from_ns >= loader->span.to_ns)
		err = error_set(loader->error, EINVAL, "--from must be earlier than --to");
	if (!err && (loader->of_event || !loader->seen))
		err = load_paths(loader, paths, count);
	return err || loader->timeline.merged ? err : explain_none(loader);
}

static void warn_of_coarse_times(const struct profile *profile)
{
	if (profile->times.resolution_ms <= 1)
		return;
	progress_end();
	cli_say("times were coarsened to %u ms to save memory, so --from and --to are no finer",
		profile->times.resolution_ms);
}

static int add_lines(struct profile **profile, struct error *error)
{
	struct lines lines = { .tells_of_missing = true };
	int err = lines_add(&lines, profile, error);

	lines_clear(&lines);
	return err;
}

int report_inputs_load(char *const *paths, size_t count, const struct input_choice *choice,
		       struct profile **profile, struct error *error)
{
	struct loader loader = { .choice = choice,
				 .kept = calloc(count, sizeof(*loader.kept)),
				 .error = error };

	if (!loader.kept)
		return profile_explain(-ENOMEM, error);

	int err = load_chosen(&loader, paths, count)
			  ?: timeline_finish(&loader.timeline, profile, error);

	if (!err)
		spans_update(&(*profile)->spans, &loader.later_ends);
	spans_clear(&loader.later_ends);
	timeline_clear(&loader.timeline);
	for (size_t i = 0; i < count; i++)
		profile_free(loader.kept[i]);
	free(loader.kept);
	if (!err && has_span(choice))
		warn_of_coarse_times(*profile);
	err = err ?: choose_type(*profile, choice->type, error);
	return err || !choice->adds_lines ? err : add_lines(profile, error);
}
