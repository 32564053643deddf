/* listing.h - a compiled method's instructions, each with its PcDesc and its branches.
 *
 * A question about one instruction seldom needs a twentieth of its method. So the code between two
 * PcDescs is decoded only when it is first asked for, and the branches to an instruction are found
 * by their bytes. Context: the consumer. */
#pragma once

#include "platform/arch/flow.h"
#include "walker/hotspot/nmethod.h"

#include <stddef.h>

struct instruction {
	uint32_t start, end; /* offsets in the listing */
	uint32_t scope;	     /* of the PcDesc that ends with it, or zero */
	int32_t distance;
	uint8_t kind;  /* enum flow_kind */
	uint8_t marks; /* the reader's */

	/* The listing's own. */
	bool is_direct, knows_sources;
	struct instruction *previous, *next, *first_source;
	/* After listing_sources: the next one with the same target, which is earlier in the code.
	 */
	struct instruction *next_source;
};

/* A zeroed one is empty. Its memory is used again by the next read. */
struct listing {
	struct guard *guard;
	struct pc_descs descs;
	struct address_range range;
	uint8_t *bytes;
	size_t byte_capacity;

	struct listing_run {
		uint32_t start, end;
		struct instruction *first;
	} * runs; /* those that have been decoded */
	size_t run_count, run_capacity;
	struct instruction **chunks;
	size_t count, chunk_count, chunk_capacity;
	struct listing_guess {
		uint32_t end, target;
	} * guesses; /* what may be long branches */
	size_t guess_count, guess_capacity;
	bool has_guesses;
	bool has_failed; /* memory was short, so an answer may lack something */
};

/* `range` starts at an instruction. False if it cannot be read, or memory is short. */
bool listing_read(struct listing *listing, struct guard *guard, const struct pc_descs *descs,
		  struct address_range range);

/* These give NULL for none. An instruction stays until the next listing_read. */

/* The instruction that holds an offset. */
struct instruction *listing_find(struct listing *listing, uint32_t offset);
struct instruction *listing_next(struct listing *listing, struct instruction *at);
struct instruction *listing_previous(struct listing *listing, struct instruction *at);
/* Of a branch or jump within the listing. */
struct instruction *listing_target(struct listing *listing, const struct instruction *at);
/* The last in the code of those that branch or jump to it. */
struct instruction *listing_sources(struct listing *listing, struct instruction *at);

/* Whether something branches or jumps to the next instruction. */
static inline bool listing_ends_block(struct listing *listing, struct instruction *at)
{
	struct instruction *next = listing_next(listing, at);

	return next && listing_sources(listing, next);
}

/* Gives its memory back if a rare large method has swollen that. */
void listing_trim(struct listing *listing);
