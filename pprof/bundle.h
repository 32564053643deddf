/* bundle.h - a recording's result: one profile for each event. A zeroed bundle is empty.
 * Context: thread; one at a time for each bundle. */
#pragma once

#include "pprof/profile.h"

struct bundle {
	struct profile *profiles[EVENT_COUNT];
};

/* Adds a copy of a profile that follows those already there. */
int bundle_add(struct bundle *bundle, enum event event, const struct profile *part,
	       struct error *error);
int bundle_add_all(struct bundle *bundle, const struct bundle *parts, struct error *error);
/* These two take over what they add, on failure too. The first of an event needs no copy. */
int bundle_adopt(struct bundle *bundle, enum event event, struct profile *part,
		 struct error *error);
int bundle_adopt_all(struct bundle *bundle, struct bundle parts, struct error *error);
/* Widens the time that each profile covers. */
void bundle_cover(struct bundle *bundle, const struct profile_info *covered);
void bundle_forget_times(struct bundle *bundle);
void bundle_clear(struct bundle *bundle);

/* EVENT_BITs. */
unsigned bundle_events(const struct bundle *bundle);
/* The memory of its largest profile. */
size_t bundle_largest(const struct bundle *bundle);
int64_t bundle_samples(const struct bundle *bundle);
