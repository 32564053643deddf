/* blocks.h - the sampled blocks of native memory that have not been freed.
 * Context: any thread. Nothing here locks or allocates. */
#pragma once

#include "sampler/weight.h"

#include <stdatomic.h>

enum {
	BLOCKS_BUCKET_BITS = 12,
	BLOCKS_WAYS = 8,
	BLOCKS_SLOTS = BLOCKS_WAYS << BLOCKS_BUCKET_BITS,
	/* Tickets differ modulo this. Those of mappings come after those of blocks. */
	MALLOC_SLOTS = 2 * BLOCKS_SLOTS,
};

/* A byte of each block's hash, so that nearly every free is done after one load. */
extern _Atomic uint64_t blocks_tags[1 << BLOCKS_BUCKET_BITS];

struct blocks_hash {
	size_t bucket;
	uint64_t tag;
};

static inline struct blocks_hash blocks_hash(uintptr_t address)
{
	uint64_t hash = address * UINT64_C(0x9e3779b97f4a7c15);

	return (struct blocks_hash){ hash >> (64 - BLOCKS_BUCKET_BITS), (uint8_t)(hash >> 40) | 1 };
}

static inline bool blocks_may_hold(uintptr_t address)
{
	const uint64_t ones = UINT64_MAX / 255;
	struct blocks_hash hash = blocks_hash(address);
	/* Relaxed: whoever frees a block has been handed it after it was added. */
	uint64_t differences =
		atomic_load_explicit(&blocks_tags[hash.bucket], memory_order_relaxed) ^
		hash.tag * ones;

	return __builtin_expect(((differences - ones) & ~differences & ones << 7) != 0, 0);
}

/* Context: the consumer. Forgets all. False when out of memory. */
bool blocks_start(void);

/* Returns a ticket, or zero if another block now stands for this one too. */
uint32_t blocks_add(uintptr_t address, struct weight weight);
/* Its sample did not get through. */
void blocks_mark_lost(uint32_t ticket);
void blocks_remove(uintptr_t address);

/* False once the block has been freed. */
bool blocks_weigh(uint32_t ticket, struct weight *in_use);
struct weight blocks_weigh_lost(void);
