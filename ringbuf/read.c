#include "platform/os/clock.h"
#include "ringbuf/ring.h"

#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Pages cost memory only once a ring has used them, unless the kernel merges them into huge ones.
 * Writers add rings after the spares, so those before `advised` are the new ones. */
static void keep_pages_small(struct ringbuf *set, struct ring *newest)
{
	for (struct ring *ring = newest; ring != set->advised; ring = ring->next)
		madvise(ring, ring_bytes(set), MADV_NOHUGEPAGE);
}

struct ringbuf *ringbuf_create(unsigned spares, size_t words, size_t record_words)
{
	struct ringbuf *set = mmap(NULL, sizeof(*set), PROT_READ | PROT_WRITE,
				   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (set == MAP_FAILED)
		return NULL;
	set->wrap = words;
	set->record_words = record_words;
	for (unsigned i = 0; i < spares; i++) {
		struct ring *ring = ring_map(set);

		if (!ring) {
			ringbuf_destroy(set);
			return NULL;
		}
		ring->next = set->first;
		set->first = ring;
		set->last_spare = set->last_spare ?: ring;
	}
	keep_pages_small(set, set->first);
	return set;
}

void ringbuf_destroy(struct ringbuf *set)
{
	for (struct ring *ring = set->first, *next; ring; ring = next) {
		next = ring->next;
		munmap(ring, ring_bytes(set));
	}
	munmap(set, sizeof(*set));
}

/* Sends an empty ring back to its start. Writers then keep to a few pages, and seldom meet one that
 * the kernel has yet to provide. */
static void rewind_ring(struct ring *ring)
{
	if (!ring_try_claim(ring))
		return;
	/* Relaxed: the claim orders these. */
	if (atomic_load_explicit(&ring->head, memory_order_relaxed) ==
	    atomic_load_explicit(&ring->tail, memory_order_relaxed)) {
		atomic_store_explicit(&ring->head, 0, memory_order_relaxed);
		atomic_store_explicit(&ring->tail, 0, memory_order_relaxed);
	}
	/* Pairs with ring_try_claim. */
	atomic_fetch_add_explicit(&ring->sequence, 1, memory_order_release);
}

static size_t drain_ring(struct ring *ring, ringbuf_read_fn *read, void *context)
{
	/* Pairs with ringbuf_commit's release: records before head are whole. */
	uint64_t head = atomic_load_explicit(&ring->head, memory_order_acquire);
	/* Relaxed: nobody else stores tail. */
	uint64_t tail = atomic_load_explicit(&ring->tail, memory_order_relaxed);
	size_t records = 0;

	for (; tail != head; records++) {
		const uint64_t *length = &ring->words[tail & (ring->wrap - 1)];

		read(length + 1, *length, context);
		tail = ring_advance(ring, tail, *length);
	}
	if (records > 0) {
		/* Pairs with has_room's acquire: the words were read before they are reused. */
		atomic_store_explicit(&ring->tail, tail, memory_order_release);
		rewind_ring(ring);
	}
	return records;
}

size_t ringbuf_drain(struct ringbuf *set, ringbuf_read_fn *read, void *context)
{
	struct ring *newest = set->last_spare->next;
	size_t records = 0;

	keep_pages_small(set, newest);
	set->advised = newest;
	for_each_ring(ring, set)
		records += drain_ring(ring, read, context);
	return records;
}

bool ringbuf_is_filling(const struct ringbuf *set)
{
	for_each_ring(ring, set)
		if (ring_is_filling(ring, ring->head, ring->tail))
			return true;
	return false;
}

uint64_t ringbuf_take_lost(struct ringbuf *set, unsigned tag)
{
	/* Relaxed: a statistic. */
	return atomic_exchange_explicit(&set->lost[tag], 0, memory_order_relaxed);
}

void ringbuf_wait(struct ringbuf *set, uint64_t timeout_ns)
{
	struct timespec timeout = clock_timespec(timeout_ns);

	syscall(SYS_futex, &set->woken, FUTEX_WAIT_PRIVATE, 0, &timeout);
	/* Pairs with ringbuf_wake's release: the caller sees the reason for a wake erased here. */
	atomic_exchange_explicit(&set->woken, 0, memory_order_acquire);
}

_Atomic uint32_t *ringbuf_alarm(struct ringbuf *set)
{
	return &set->woken;
}

bool ringbuf_synchronize(struct ringbuf *set, uint64_t timeout_ns)
{
	uint64_t deadline = clock_ns(CLOCK_MONOTONIC) + timeout_ns;
	struct timespec pause = clock_timespec(20 * MICROSECOND);

	/* A write, so that whoever adds a ring after it sees what was unpublished before it. */
	atomic_fetch_add(&set->last_spare->next, 0);
	for_each_ring(ring, set) {
		/* A write, so that it is ordered with ring_try_claim's: see there. */
		uint64_t seen = atomic_fetch_add(&ring->sequence, 0);

		/* Pairs with ringbuf_commit's release. */
		while (seen % 2 &&
		       atomic_load_explicit(&ring->sequence, memory_order_acquire) == seen) {
			if (clock_ns(CLOCK_MONOTONIC) > deadline)
				return false;
			nanosleep(&pause, NULL);
		}
	}
	return true;
}
