/* mappings.h - the sampled anonymous mappings that have not been unmapped. Unlike a block, one may
 * go a part at a time. Context: any thread. Nothing here allocates, or waits for long. */
#pragma once

#include "consumer/events/blocks.h"

#include <stddef.h>

enum {
	MAPPINGS_SLOTS = 4096
};

/* Context: the consumer. */
void mappings_forget_all(void);

/* Returns a ticket, or zero if another mapping now stands for this one too. A ticket is a slot from
 * BLOCKS_SLOTS on, modulo MALLOC_SLOTS. */
uint32_t mappings_add(uintptr_t start, size_t size, struct weight weight);
void mappings_remove(uintptr_t start, size_t size);
/* As mremap has. A mapping that began at `old` goes on at `start`, with what it has gained. */
void mappings_move(uintptr_t old, size_t old_size, uintptr_t start, size_t size);

/* What is left of it. False once it is gone. */
bool mappings_weigh(uint32_t ticket, struct weight *in_use);
