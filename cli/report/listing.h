/* listing.h - the files that a command line names, and what is known of each before it is read. */
#pragma once

#include "pprof/model.h"

struct listed_file {
	char *path;
	bool is_in_directory; /* as opposed to named on the command line */
	bool is_regular;      /* so it can be read again */
	/* Of a finished window of `dir`, by its name and first bytes; else EVENT_COUNT. */
	enum event window_event;
	struct profile_info window;

	/* These are for whoever reads the files. listing_clear frees them. */
	bool was_read, has_spans, is_left_out;
	struct profile *kept; /* from one pass over the files to the next */
	struct spans spans;   /* of a file that cannot be read again */
};

/* Starts zeroed. */
struct listing {
	struct listed_file *files;
	size_t count, capacity;
};

/* Adds a file, or the profiles directly in a directory except `output`, which may be NULL. */
int listing_add(struct listing *listing, const char *path, const char *output, struct error *error);
void listing_clear(struct listing *listing);
