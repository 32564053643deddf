/* listing.h - the files that a command line names, and what is known of each before it is read. */
#pragma once

#include "pprof/codec.h"
#include "pprof/model.h"

struct listed_file {
	char *path;
	bool is_in_directory; /* as opposed to named on the command line */
	bool is_regular;      /* so it can be read again */
	/* Of a finished window of `dir`, by its name and first bytes; else EVENT_COUNT. */
	enum event window_event;
	struct pprof_head window;
	enum event named_event; /* that its name tells of, as a journal's does; or EVENT_COUNT */

	/* These are for whoever reads the files. listing_rewind frees them. */
	bool was_read, has_spans, is_left_out;
	struct profile *kept;  /* from one pass over the files to the next */
	struct profile *early; /* decoded by another thread, and not yet looked at */
	struct spans spans;    /* of a file that cannot be read again */
};

/* Starts zeroed. */
struct listing {
	struct listed_file *files;
	size_t count, capacity;
};

/* Adds files, and the profiles at any depth in directories except `output`, which may be NULL. */
int listing_add(struct listing *listing, char *const *paths, size_t count, const char *output,
		struct error *error);
/* Lists the same paths anew, without opening the windows that it knows. It stays as it was on
 * failure. */
int listing_renew(struct listing *listing, char *const *paths, size_t count, struct error *error);
/* The EVENT_BITs that the files of directories are named for; zero if a file may be of any. */
unsigned listing_events(const struct listing *listing);
/* Forgets what a reading of the files has left. */
void listing_rewind(struct listing *listing);
void listing_clear(struct listing *listing);

static inline bool listing_is_window(const struct listed_file *file)
{
	return file->window_event < EVENT_COUNT;
}
