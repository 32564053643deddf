/* tally.h - adds ring records, and what was lost or never sampled, to the open slices.
 * Context: the consumer, or whoever holds its lock. */
#pragma once

#include "consumer/consumer.h"
#include "consumer/slice.h"

struct tally {
	struct slice slices[EVENT_COUNT];
	unsigned depth;
	uint64_t samples, broken, lost, unsampled_ns;
	uint64_t unsampled_remainder_ns; /* less than one interval */
};

/* A ringbuf_read_fn, with the tally as its context. */
void tally_record(const uint64_t *words, size_t count, void *tally);
void tally_losses(struct tally *tally, struct ringbuf *rings);
void tally_unsampled(struct tally *tally, uint64_t cpu_ns);
