/* Turns --from, --to and --last into absolute times. */
#include "cli/report/loader.h"

#include "platform/os/clock.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

static int find_earliest(struct loader *loader, struct listed_file *file)
{
	bool keeps = !file->is_regular || loader->listing->count == 1;
	struct profile *profile;

	if (listing_is_window(file)) {
		loader_pass_over(loader, file);
		return 0;
	}

	int err = loader_read_chosen(loader, file, (struct reading){ .without_times = !keeps },
				     &profile);

	if (keeps)
		file->kept = profile;
	else
		profile_free(profile);
	return err;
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
		    !loader_is_window_of_other_event(loader->choice, file))
			err = loader_read_chosen(
				loader, file,
				(struct reading){ .without_times = listing_is_window(file) },
				&profile);
		if (!profile)
			continue;
		of_all = MAX(of_all, last_moment_ns(profile));
		if (loader_is_chosen(loader, profile))
			of_chosen = MAX(of_chosen, last_moment_ns(profile));
		file->kept = file->is_regular ? NULL : profile;
		if (file->is_regular)
			profile_free(profile);
	}
	free(files);
	*end_ns = of_chosen ?: of_all ?: INT64_MAX;
	return err;
}

static int find_earliest_of_all(struct loader *loader)
{
	int err = 0;

	for (size_t i = 0; i < loader->listing->count && !err; i++)
		err = find_earliest(loader, &loader->listing->files[i]);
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

int loader_find_time_range(struct loader *loader)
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
	return err;
}
