/* listing.h - a compiled method's instructions, each with its PcDesc and its branches.
 * Context: the consumer. */
#pragma once

#include "platform/arch/flow.h"
#include "walker/hotspot/nmethod.h"

#include <stddef.h>

/* An index of zero stands for none: the first instruction is a stand-in for what comes before. */
struct instruction {
	uint32_t end;	/* its offset in the method's code */
	uint32_t scope; /* of the PcDesc that ends with it, or zero */
	int32_t distance;
	uint32_t target; /* of a branch or jump within the listing */
	/* Those that branch or jump to one instruction are a list that starts there. */
	uint32_t first_source, next_source;
	uint8_t kind;  /* enum flow_kind */
	uint8_t marks; /* the reader's */
};

/* A zeroed one is empty. Its memory is used again by the next read. */
struct listing {
	struct instruction *instructions;
	uint8_t *bytes;
	/* For each 64 of those: where instructions start, and how many have started before. */
	struct listing_block {
		uint64_t starts;
		uint32_t before;
	} * blocks;
	uint32_t *branches; /* the instructions that may have a target */
	size_t count, branch_count;
	size_t capacity, byte_capacity, block_capacity, branch_capacity;
};

/* `range` starts at an instruction. False if it cannot be read, or memory is short. */
bool listing_read(struct listing *listing, struct guard *guard, const struct pc_descs *descs,
		  struct address_range range);

/* The instruction that holds an offset, or zero. */
uint32_t listing_find(const struct listing *listing, uint32_t offset);

/* Empties it, and gives its memory back if a rare large method has swollen that. */
void listing_trim(struct listing *listing);
