/* reading.h - what is asked of a file that may hold several events. Context: thread. */
#pragma once

#include "platform/base/writer.h"
#include "pprof/profile.h"

#include <errno.h>

/* Zeroed, it takes the file's main event. */
struct reading {
	bool has_event;
	enum event event;
	const char *event_name; /* instead, as the file's own format names it */
	const char *type;	/* a sample type that the event should have */
	/* The caller has no use for the time of each sample. A reader may then join or drop times,
	 * as long as what the next two ask can still be told. */
	bool without_times;
	bool needs_spans;		     /* which span each value was in; and the pauses */
	const struct time_range *time_range; /* which values are in this range, unless it is NULL */
	/* For pprof: bytes, or zero for none. The profile gets this limit as by profile_set_limit,
	 * so times coarsen and late stacks count under [truncated]. Reading takes a few times as
	 * much, and fails with -EFBIG if the expanded bytes, the names or one sample do not fit. */
	size_t limit;

	bool has_chosen;     /* set by a reader that has looked for the event itself */
	struct writer notes; /* receives lines that the user should see */
};

/* NULL if it asks for none. */
static inline const char *reading_names_event(const struct reading *reading)
{
	return reading->event_name ?: reading->has_event ? event_name(reading->event) : NULL;
}

static inline bool reading_needs_spans(const struct reading *reading)
{
	return !reading->without_times || reading->needs_spans;
}

/* The error of a file that is whole, but lacks what was asked for. */
#define READING_LACKS_EVENT ENODATA
