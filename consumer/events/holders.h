/* holders.h - remembers what the holders of locks were doing, and joins that to their waiters.
 * Context: the consumer. */
#pragma once

#include "consumer/source.h"
#include "platform/base/map.h"

/* A zeroed one knows none. */
struct holders {
	struct map by_hold;
	uint32_t *frames;
	size_t frame_count, frame_capacity;
	struct writer text;
};

/* A record of a holder. `row` has its labels, and `stack` is NULL if it is as before. */
void holders_add(struct holders *holders, struct track *track, const struct sample_header *header,
		 const struct row *row, const struct stack *stack);

/* Call after each drain, before holders_blame. */
void holders_tidy(struct holders *holders, int64_t now_ms);

struct blame {
	uint32_t stack;	      /* zero if the holder is not known */
	const char *deadlock; /* NULL if there is none; valid until the next call */
};

/* For a thread that waited for the hold at that time. False if the answer is yet to come, unless
 * it `cannot_wait`. */
bool holders_blame(struct holders *holders, struct track *track, uint32_t hold, int64_t time_ms,
		   bool cannot_wait, struct blame *blame);

void holders_carry(struct holders *holders, struct track *track);
void holders_clear(struct holders *holders);
