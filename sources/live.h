/* live.h - remembers where the sampled objects that are still alive came from, across slices.
 * Context: the consumer. */
#pragma once

#include "jvm/survivors.h"
#include "pprof/profile.h"

/* A zeroed one knows of none. */
struct live {
	size_t origin_count;
	struct profile *kept; /* the stacks and labels of objects that have outlived their slice */
	struct origin {
		uint32_t ticket; /* zero: none */
		uint32_t sample;
		bool is_kept; /* the sample is in `kept`, not in the open slice */
		struct weight in_use;
	} origins[SURVIVORS_SLOTS];
};

/* After adding an object's sample to the open slice. `ticket` is from survivors_add. */
void live_note(struct live *live, uint32_t ticket, const struct profile *slice);

/* Before the slice is closed: gives it the in-use values of all objects, however old. */
void live_add_levels(struct live *live, struct profile *slice);

void live_clear(struct live *live);
