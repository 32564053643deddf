/* counter_drain.c - turns perf's records into ours. */
#include "platform/os/clock.h"
#include "sampler/counter.h"
#include "sampler/record.h"
#include "walker/walk.h"

#include <string.h>
#include <sys/param.h>

/* The words of a sample, up to the first that may move. */
enum {
	SAMPLE_IDS = 1,
	SAMPLE_TIME,
	SAMPLE_KERNEL_DEPTH,
	SAMPLE_KERNEL_FRAMES,
};

/* A struct perf_event_header and an id come before the count. */
enum {
	LOST_COUNT = 2
};

/* After the kernel's frames: a word that says whether there are registers, those, the stack's size,
 * its bytes, and how many of them were there to copy. */
static void walk_user_part(struct counter *counter, const uint64_t *at, struct trace *trace)
{
	saved_register registers[SAVED_REGISTERS] = { 0 };
	const uint64_t *stack = at + 1 + INTERRUPTED_ALL_PERF_WORDS;
	struct guard_copies *copies = &counter->copies;

	if (*at != PERF_SAMPLE_REGS_ABI_64 || !*stack)
		return;
	interrupted_from_perf(at + 1, registers);
	copies->stack = (const unsigned char *)(stack + 1);
	copies->stack_at = (uintptr_t)registers[SAVED_SP];
	copies->stack_size = MAX(stack[1 + *stack / sizeof(*stack)], sizeof(*stack));
	walk_copy(registers, copies, sampler_shared.depth, trace);
}

static void take_sample(struct counter *counter, const uint64_t *words)
{
	const uint64_t *frames = words + SAMPLE_KERNEL_FRAMES,
		       *end = frames + words[SAMPLE_KERNEL_DEPTH];
	struct sample_header header = { .tid = (uint32_t)(words[SAMPLE_IDS] >> 32),
					.event = counter->event,
					.count = 1,
					.amount = counter->interval };
	struct record record;

	counter->accounted += counter->interval;
	if ((pid_t)words[SAMPLE_IDS] != getpid() || !record_begin(&record, &header, NULL))
		return;
	((struct sample_header *)record.claim.words)->time_ms -=
		(int64_t)(clock_ns(CLOCK_MONOTONIC) - words[SAMPLE_TIME]) / (int64_t)MILLISECOND;
	for (; frames < end; frames++)
		if (*frames < (uint64_t)PERF_CONTEXT_MAX)
			trace_put(&record.trace, TRACE_KERNEL, *frames);
	walk_user_part(counter, end, &record.trace);
	record_commit(&record);
}

static void count_loss(struct counter *counter, uint64_t samples)
{
	counter->accounted += samples * counter->interval;
	record_lose(&(struct sample_header){ .event = counter->event,
					     .count = (uint32_t)samples,
					     .amount = samples * counter->interval });
}

static void drain_ring(struct counter *counter, struct perf_event_mmap_page *ring)
{
	const char *bytes = (const char *)ring + ring->data_offset;
	/* Pairs with the kernel's barrier before it moves the head. */
	uint64_t head = __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE);

	for (uint64_t tail = ring->data_tail; tail < head;) {
		size_t at = tail % ring->data_size, room = ring->data_size - at;
		const struct perf_event_header *header = (const void *)(bytes + at);
		const uint64_t *words = (const void *)header;

		if (header->size > room) {
			memcpy(counter->record, header, room);
			memcpy((char *)counter->record + room, bytes, header->size - room);
			words = counter->record;
		}
		if (header->type == PERF_RECORD_SAMPLE)
			take_sample(counter, words);
		else if (header->type == PERF_RECORD_LOST)
			count_loss(counter, words[LOST_COUNT]);
		tail += header->size;
		/* Pairs with the kernel's read of it: the record is done with. */
		__atomic_store_n(&ring->data_tail, tail, __ATOMIC_RELEASE);
	}
}

void counter_drain(struct counter *counter)
{
	pthread_mutex_lock(&counter->lock);
	for (size_t cpu = 0; cpu < counter->cpus; cpu++)
		if (counter->rings[cpu])
			drain_ring(counter, counter->rings[cpu]);
	pthread_mutex_unlock(&counter->lock);
}
