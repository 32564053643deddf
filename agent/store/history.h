/* history.h - the recent past of one event, in a bounded amount of memory.
 *
 * The newest slices are kept one by one, and older ones merged into half minutes.
 * Context: one thread at a time. */
#pragma once

#include "agent/store/chunk.h"

#define HISTORY_FINE_BYTES ((size_t)2 << 20)
#define HISTORY_COARSE_BYTES ((size_t)8 << 20)

/* A zeroed history is empty. */
struct history {
	struct chunk_queue coarse, fine; /* all of coarse is older than all of fine */
};

/* Copies in the next slice. `limit` caps the memory of a merge. */
void history_add(struct history *history, const struct chunk *slice, size_t limit);

/* Copies out the chunks that lie mostly after `since_ns`, or even `partly`, oldest first. Decoding
 * them is the slow part, and can then be done without the history. False when out of memory. */
bool history_since(const struct history *history, int64_t since_ns, bool partly,
		   struct chunk_queue *chunks);

void history_clear(struct history *history);
