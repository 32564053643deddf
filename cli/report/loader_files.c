/* Reads one file of the inputs, and judges whether it counts. */
#include "cli/report/loader.h"

#include "agent/store/journal.h"
#include "cli/cli.h"
#include "cli/progress.h"
#include "formats/folded/folded.h"
#include "formats/input.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/param.h>

static void note_time(struct loader *loader, const struct profile_info *info)
{
	if (!loader->of_event++ || info->time_ns < loader->earliest_ns)
		loader->earliest_ns = info->time_ns;
	loader->latest_ns = MAX(loader->latest_ns, profile_end_ns(info));
}

void loader_pass_over(struct loader *loader, const struct listed_file *window)
{
	loader->seen++;
	if (!loader_is_window_of_other_event(loader->choice, window))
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
	if (loader_has_time_range(choice) && !profile->info.time_ns)
		return error_set(loader->error, EINVAL,
				 "%s does not say when it was recorded, which --from and --to need",
				 path);
	return 1;
}

int loader_read_chosen(struct loader *loader, struct listed_file *file, struct reading reading,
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
