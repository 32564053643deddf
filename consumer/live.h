/* live.h - remembers where the sampled objects that are still alive came from, across slices.
 * Context: the consumer, or whoever holds its lock. */
#pragma once

#include "pprof/profile.h"

/* After adding an object's sample to the open slice. `ticket` is from survivors_add. */
void live_note(uint32_t ticket, const struct profile *slice);

/* Before the slice is closed: gives it the in-use values of all objects, however old. */
void live_add_levels(struct profile *slice);

/* Once alloc is off. */
void live_forget(void);
