#include "platform/arch/hot.h"
#include "ringbuf/ring.h"

#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool has_room(const struct ring *ring, uint64_t head)
{
	/* Pairs with drain_ring's release: freed words were already read. */
	size_t free = ring->wrap - (head - atomic_load_explicit(&ring->tail, memory_order_acquire));

	return free > ring->record_words;
}

struct ring *ring_map(const struct ringbuf *set)
{
	struct ring *ring =
		(void *)syscall(SYS_mmap, 0L, ring_bytes(set), (long)(PROT_READ | PROT_WRITE),
				(long)(MAP_PRIVATE | MAP_ANONYMOUS), -1L, 0L);

	if (ring == MAP_FAILED)
		return NULL;
	ring->wrap = set->wrap;
	ring->record_words = set->record_words;
	return ring;
}

/* Rings for all CPUs at the start would be 384 KiB each under mlockall, and the reader would be too
 * late for a first burst. Of two writers that race here, the first leaves one more spare. */
__attribute__((noinline)) static struct ring *add_ring(struct ringbuf *set, int cpu)
{
	struct ring *ring = ring_map(set), *next = set->last_spare->next;

	if (!ring)
		return NULL;
	do
		ring->next = next;
	while (!atomic_compare_exchange_weak(&set->last_spare->next, &next, ring));
	set->by_cpu[cpu] = ring;
	return ring;
}

static inline bool claim_ring(struct ringbuf *set, struct ring *ring, struct ringbuf_claim *claim)
{
	if (!ring_try_claim(ring))
		return false;

	/* Relaxed: the claim ordered it. */
	uint64_t head = atomic_load_explicit(&ring->head, memory_order_relaxed);

	claim->ring = ring;
	claim->words = &ring->words[(head & (ring->wrap - 1)) + 1];
	claim->scratch = ring->scratch;
	claim->room = ring->record_words;
	if (has_room(ring, head))
		return true;
	ringbuf_commit(set, claim, 0);
	return false;
}

/* A full ring is only read: when the reader has stalled, every writer passes every ring. */
__attribute__((noinline)) static bool claim_any(struct ringbuf *set, struct ringbuf_claim *claim)
{
	for_each_ring(ring, set)
		if (has_room(ring, ring->head) && claim_ring(set, ring, claim))
			return true;
	return false;
}

EVERY_SAMPLE bool ringbuf_claim(struct ringbuf *set, int cpu, struct ringbuf_claim *claim)
{
	struct ring *own =
		(unsigned)cpu < RING_MAX_CPUS ? set->by_cpu[cpu] ?: add_ring(set, cpu) : NULL;

	return (own && claim_ring(set, own, claim)) || claim_any(set, claim);
}

EVERY_SAMPLE void ringbuf_commit(struct ringbuf *set, struct ringbuf_claim *claim, size_t count)
{
	struct ring *ring = claim->ring;
	/* Relaxed: only the holder stores these two, and tail is just a hint here. */
	uint64_t sequence = atomic_load_explicit(&ring->sequence, memory_order_relaxed);
	uint64_t head = atomic_load_explicit(&ring->head, memory_order_relaxed);
	uint64_t tail = atomic_load_explicit(&ring->tail, memory_order_relaxed);

	if (count > 0) {
		claim->words[-1] = count;
		head = ring_advance(ring, head, count);
		/* Pairs with drain_ring's acquire: the record is visible before head. */
		atomic_store_explicit(&ring->head, head, memory_order_release);
	}
	/* Pairs with ring_try_claim and ringbuf_synchronize: this holder's accesses are over. */
	atomic_store_explicit(&ring->sequence, sequence + 1, memory_order_release);
	/* Relaxed: it keeps the line shared while a wake is due, and the next commit looks again.
	 */
	if (ring_is_filling(ring, head, tail) &&
	    !atomic_load_explicit(&set->woken, memory_order_relaxed))
		ringbuf_wake(set);
}

void ringbuf_wake(struct ringbuf *set)
{
	/* Pairs with ringbuf_wait's acquire. */
	if (!atomic_exchange_explicit(&set->woken, 1, memory_order_release))
		syscall(SYS_futex, &set->woken, FUTEX_WAKE_PRIVATE, 1);
}

void ringbuf_lose(struct ringbuf *set, unsigned tag, uint64_t amount)
{
	/* Relaxed: a statistic, publishing nothing. */
	atomic_fetch_add_explicit(&set->lost[tag], amount, memory_order_relaxed);
}
