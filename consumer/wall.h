/* wall.h - remembers the sample of each sleeping thread, so that later records can add time to it
 * without waking the thread. Context: the consumer. */
#pragma once

#include "pprof/profile.h"
#include "sampler/sample.h"

/* The value of the label `state`, or NULL for none. */
const char *wall_state_name(const struct sample_header *header);

/* Call right after the sample of a sleeping thread has been added to `profile`. */
void wall_remember(const struct sample_header *header, const struct profile *profile);

/* Takes a SAMPLE_STATE_STILL_SLEEPING record. False when out of memory. */
bool wall_extend(const struct sample_header *header);

/* Call after each drain. Adds the extra time to the samples, and forgets the sleeps that are over.
 * Returns the count and amount that had no sample to go to. */
struct sample_header wall_settle(struct profile *profile);

/* Copies the remembered samples, with no time in them, from one slice into the next, which is
 * empty. Without a next it forgets them. */
void wall_carry(const struct profile *from, struct profile *into);
