/* ring.h - the layout that the writers and the reader of a ringbuf share. */
#pragma once

#include "ringbuf/ringbuf.h"

#include <stdalign.h>
#include <stdatomic.h>

enum {
	/* Two lines: the prefetcher fetches them in pairs. */
	RING_APART = 128,
	/* The most that Linux can be built for. Only the slots of CPUs in use are touched. */
	RING_MAX_CPUS = 8192,
};

/* Each record follows a word that holds its length. A record starts before `wrap` and may run on
 * into the slack behind it, so it is never split. Positions count words, and grow until the reader
 * claims an empty ring to rewind it. */
struct ring {
	/* The claim's holder stores these. The sequence is odd while the ring is claimed. */
	alignas(RING_APART) _Atomic uint64_t sequence;
	_Atomic uint64_t head;
	struct ring *_Atomic next;
	size_t wrap, record_words;
	/* The reader stores this, once for each drain. */
	_Atomic uint64_t tail;
	alignas(RING_APART) uint64_t scratch[RINGBUF_SCRATCH_WORDS];
	uint64_t words[];
};

struct ringbuf {
	/* All rings, spares first. None leaves the list before ringbuf_destroy. */
	struct ring *first, *last_spare;
	struct ring *advised; /* the reader's: see keep_pages_small */
	size_t wrap, record_words;
	_Atomic uint32_t woken; /* a futex */
	alignas(RING_APART) _Atomic uint64_t lost[RINGBUF_LOSS_TAGS];
	struct ring *_Atomic by_cpu[RING_MAX_CPUS];
};

#define for_each_ring(each, set)                                                                   \
	for (struct ring * (each) = (set)->first; (each); (each) = (each)->next)

static inline size_t ring_bytes(const struct ringbuf *set)
{
	return sizeof(struct ring) + (set->wrap + set->record_words) * sizeof(uint64_t);
}

/* Context: signal. Not yet in the list. NULL when out of memory. */
struct ring *ring_map(const struct ringbuf *set);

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
