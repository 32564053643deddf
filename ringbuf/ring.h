/* ring.h - the layout that the writers and the reader of a ringbuf share. */
#pragma once

#include "ringbuf/ringbuf.h"

#include <stdalign.h>
#include <stdatomic.h>

/* Two lines: the prefetcher fetches them in pairs. */
enum {
	RING_APART = 128
};

/* Each record follows a word that holds its length. A record starts before `wrap` and may run on
 * into the slack behind it, so it is never split. Positions count words, and grow until the reader
 * claims an empty ring to rewind it. */
struct ring {
	/* The claim's holder stores these. The sequence is odd while the ring is claimed. */
	alignas(RING_APART) _Atomic uint64_t sequence;
	_Atomic uint64_t head;
	uint64_t *words;
	size_t wrap, record_words;
	/* The reader stores this, once for each drain. */
	_Atomic uint64_t tail;
	alignas(RING_APART) uint64_t scratch[RINGBUF_SCRATCH_WORDS];
};

struct ringbuf {
	unsigned ring_count;
	struct ring *rings;
	size_t mapped_bytes;
	alignas(RING_APART) _Atomic uint32_t woken; /* a futex */
	_Atomic uint64_t lost[RINGBUF_LOSS_TAGS];
};

static inline bool ring_is_filling(const struct ring *ring, uint64_t head, uint64_t tail)
{
	return head - tail > ring->wrap / 4;
}

/* The position after a record of `count` words. One that runs into the slack ends its lap. */
static inline uint64_t ring_advance(const struct ring *ring, uint64_t position, size_t count)
{
	size_t left = ring->wrap - (position & (ring->wrap - 1));

	return position + (count + 1 < left ? count + 1 : left);
}

static inline bool ring_try_claim(struct ring *ring)
{
	uint64_t sequence = atomic_load_explicit(&ring->sequence, memory_order_relaxed);

	/* Acquires ringbuf_commit's release. Sequentially consistent for ringbuf_synchronize:
	 * either it sees this claim, or the holder sees what was unpublished before it. */
	return sequence % 2 == 0 &&
	       atomic_compare_exchange_strong(&ring->sequence, &sequence, sequence + 1);
}
