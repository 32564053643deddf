/* loader.h - the state of one reading of the inputs, which inputs.c shares with its helpers. */
#pragma once

#include "cli/report/inputs.h"

struct loader {
	struct input_choice *choice;	   /* a copy of its own */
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

static inline bool loader_has_time_range(const struct input_choice *choice)
{
	return choice->from.is_given || choice->to.is_given || choice->last_ns;
}

static inline bool loader_is_window_of_other_event(const struct input_choice *choice,
						   const struct listed_file *file)
{
	return listing_is_window(file) &&
	       (choice->event_name || (choice->has_event && choice->event != file->window_event));
}

static inline bool loader_is_chosen(const struct loader *loader, const struct profile *profile)
{
	return loader->choice->filter && filter_chooses_process(loader->choice->filter, profile);
}

/* Notes a window that is not decoded, for the message if nothing is. */
void loader_pass_over(struct loader *loader, const struct listed_file *window);
/* `reading` says which times are needed. Gives no profile, and no error, for a file that does not
 * count. */
int loader_read_chosen(struct loader *loader, struct listed_file *file, struct reading reading,
		       struct profile **profile);
/* Sets `time_range`. It reads files if the choice counts from their start or their end. */
int loader_find_time_range(struct loader *loader);
