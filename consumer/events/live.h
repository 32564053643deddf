/* live.h - remembers where the sampled objects that are still alive came from. It is the state of
 * the tracks that have levels. Context: the consumer. */
#pragma once

#include "consumer/source.h"
#include "sampler/weight.h"

/* Zeroed but for the first two, it knows of none. */
struct live {
	/* The tickets of objects that are followed at one time differ modulo this. */
	size_t slots;
	bool (*weigh)(uint32_t ticket, struct weight *in_use); /* false once it is not followed */

	size_t origin_count;
	struct origin {
		uint32_t ticket; /* zero: none */
		uint32_t stack, labels;
	} * origins;
};

/* Hooks for a struct source. */
void live_note(struct track *track, const struct sample_header *header, const struct row *row);
void live_add_levels(struct track *track);
void live_carry(struct track *track);
void live_clear(struct track *track);

/* Appends the level of a row's stack and labels. With no stack it is that of [lost]. */
void live_add_level(struct track *track, struct row row, struct weight in_use);
