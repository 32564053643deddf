/* live.h - remembers where the sampled objects that are still alive came from, across slices.
 * Context: the consumer. */
#pragma once

#include "pprof/profile.h"
#include "sampler/weight.h"

/* The sample types. */
enum {
	LIVE_OBJECTS = 2,
	LIVE_SPACE = 3,
};

/* Zeroed but for the first two, it knows of none. */
struct live {
	/* The tickets of objects that are followed at one time differ modulo this. */
	size_t slots;
	bool (*weigh)(uint32_t ticket, struct weight *in_use); /* false once it is not followed */

	size_t origin_count;
	struct profile *kept; /* the stacks and labels of objects that have outlived their slice */
	struct origin {
		uint32_t ticket; /* zero: none */
		uint32_t sample;
		bool is_kept; /* the sample is in `kept`, not in the open slice */
		struct weight in_use;
	} * origins;
};

/* After adding an object's sample to the open slice. */
void live_note(struct live *live, uint32_t ticket, const struct profile *slice);

/* Before the slice is closed: gives it the in-use values of all objects, however old. */
void live_add_levels(struct live *live, struct profile *slice);

void live_clear(struct live *live);
