/* ringbuf.h - carries variable-length records of words from many writers to one reader.
 *
 * A writer claims a whole ring for one record, so memory does not grow with threads. Each CPU has a
 * ring, which its first writer maps. A claim is also a read-side critical section:
 * ringbuf_synchronize waits for it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct ringbuf;

enum {
	RINGBUF_SCRATCH_WORDS = 264
};

struct ringbuf_claim {
	uint64_t *words; /* where the record goes, contiguous */
	size_t room;	 /* how many words fit */
	void *scratch;	 /* as the ring's last holder left it; zeroed at first */
	struct ring *ring;
};

/* Context: thread. `spares`, at least one, are for writers whose CPU's ring is claimed or full.
 * `words`, a power of two, is the size of each ring; `record_words`, that of the largest record, is
 * at most half of it. NULL when out of memory. */
struct ringbuf *ringbuf_create(unsigned spares, size_t words, size_t record_words);
void ringbuf_destroy(struct ringbuf *set);

/* Context: signal, may nest. Lock-free. `cpu` is what sched_getcpu returned, -1 included.
 * False when every ring is claimed or full. A true claim must end in ringbuf_commit. */
bool ringbuf_claim(struct ringbuf *set, int cpu, struct ringbuf_claim *claim);

/* Context: signal. Publishes the first `count` words, or nothing for zero, and releases the ring.
 * Wakes a waiting reader if the ring is filling up. */
void ringbuf_commit(struct ringbuf *set, struct ringbuf_claim *claim, size_t count);

/* Losses are summed by a small tag of the caller's choice. */
enum {
	RINGBUF_LOSS_TAGS = 32
};

/* Context: signal. Counts what could not be written. */
void ringbuf_lose(struct ringbuf *set, unsigned tag, uint64_t amount);
/* Context: the reader. Returns the sum since it last asked. */
uint64_t ringbuf_take_lost(struct ringbuf *set, unsigned tag);

typedef void ringbuf_read_fn(const uint64_t *words, size_t count, void *context);

/* Context: the reader. Passes on every record committed before the call; returns how many. */
size_t ringbuf_drain(struct ringbuf *set, ringbuf_read_fn *read, void *context);

/* Context: the reader. Whether a ring is so full that its writers would wake it. */
bool ringbuf_is_filling(const struct ringbuf *set);

/* Context: the reader. Sleeps until a ring fills up, ringbuf_wake is called or the time is over. */
void ringbuf_wait(struct ringbuf *set, uint64_t timeout_ns);
/* The futex that it sleeps on, for a reader that has more to wait for. A wake sets it. */
_Atomic uint32_t *ringbuf_alarm(struct ringbuf *set);
/* Context: signal. Ends the current wait, or else the next. */
void ringbuf_wake(struct ringbuf *set);

/* Context: thread, holding no claim. Returns once every earlier claim has been committed, or false
 * after `timeout_ns`: a writer may have been stopped by a debugger or left by longjmp. */
bool ringbuf_synchronize(struct ringbuf *set, uint64_t timeout_ns);
