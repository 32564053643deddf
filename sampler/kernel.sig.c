#include "sampler/kernel.h"

#include "platform/arch/arch.h"

#include <linux/perf_event.h>
#include <sched.h>

/* The words of a kernel ring's record: a header, the pid and tid, the number of addresses, those,
 * and a tail. */
enum {
	RECORD_IDS = 1,
	RECORD_LENGTH = 2,
	RECORD_ADDRESSES = 3,
	TAIL_REGISTERS = 1,
	TAIL_WORDS = TAIL_REGISTERS + INTERRUPTED_PERF_WORDS,
};

/* A power of two. */
static uint64_t ring_words(const struct perf_event_mmap_page *ring)
{
	return ring->data_size / sizeof(uint64_t);
}

static uint64_t word_at(const struct perf_event_mmap_page *ring, uint64_t position)
{
	const uint64_t *words = (const uint64_t *)((const char *)ring + ring->data_offset);

	return words[position & (ring_words(ring) - 1)];
}

static bool is_same_entry(const struct perf_event_mmap_page *ring, uint64_t tail,
			  const ucontext_t *context)
{
	uint64_t recorded[INTERRUPTED_PERF_WORDS];

	for (unsigned i = 0; i < INTERRUPTED_PERF_WORDS; i++)
		recorded[i] = word_at(ring, tail + TAIL_REGISTERS + i);
	return interrupted_same_entry(context, recorded);
}

static void put_addresses(const struct perf_event_mmap_page *ring, uint64_t from, uint64_t to,
			  struct trace *trace)
{
	for (; from < to; from++)
		if (word_at(ring, from) < (uint64_t)PERF_CONTEXT_MAX)
			trace_put(trace, TRACE_KERNEL, word_at(ring, from));
}

static const struct perf_event_mmap_page *ring_of_this_cpu(void)
{
	unsigned cpu = (unsigned)sched_getcpu() % MAX_KERNEL_CPUS;
	struct cpu_ring *own = &sampler_shared.cpu_rings[cpu];

	/* Should another handler's store undo this one, the next tick here repeats it. */
	if (cpu >= relaxed_load(sampler_shared.cpus_asking))
		relaxed_store(sampler_shared.cpus_asking, cpu + 1);
	if (!relaxed_load(own->is_wanted))
		relaxed_store(own->is_wanted, true);
	return own->ring;
}

void kernel_put_frames(const struct thread *thread, const ucontext_t *context, struct trace *trace)
{
	/* Sequentially consistent, for the ringbuf_synchronize in kernel_ring_close. */
	const struct perf_event_mmap_page *ring = thread->kernel_ring;

	if (!ring)
		ring = ring_of_this_cpu();
	if (!ring)
		return;

	/* Pairs with the kernel's barrier before it moves the head. */
	uint64_t at = __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE) / sizeof(uint64_t);

	/* Newest first. The older half may be overwritten while we read. */
	for (uint64_t end = at + ring_words(ring) / 2; at < end;) {
		union {
			uint64_t word;
			struct perf_event_header header;
		} first = { word_at(ring, at) };
		uint64_t next = at + first.header.size / sizeof(uint64_t);
		uint64_t tail = at + RECORD_ADDRESSES + word_at(ring, at + RECORD_LENGTH);

		if (next == at)
			return;
		if (first.header.type == PERF_RECORD_SAMPLE && tail + TAIL_WORDS == next &&
		    word_at(ring, at + RECORD_IDS) >> 32 == (uint32_t)relaxed_load(thread->tid) &&
		    is_same_entry(ring, tail, context)) {
			put_addresses(ring, at + RECORD_ADDRESSES, tail, trace);
			return;
		}
		at = next;
	}
}
