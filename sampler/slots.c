#include "sampler/slots.h"

#include "platform/base/hash.h"
#include "platform/os/clock.h"

#include <pthread.h>
#include <sys/mman.h>

/* Java's thread ids are positive. */
#define PLATFORM_OWNER (UINT64_C(1) << 63)

/* Returns its number, or zero when out of memory. */
static uint32_t new_slot(void)
{
	const size_t size = sizeof(slot_table.first_chunk);
	uint32_t index = slot_table.count++;
	struct slot *none = NULL;

	if (index >= SLOTS_MOST)
		return 0;
	if (slot_table.chunks[index / SLOTS_CHUNK])
		return index + 1;

	void *chunk = index < SLOTS_CHUNK ? slot_table.first_chunk
					  : mmap(NULL, size, PROT_READ | PROT_WRITE,
						 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (chunk == MAP_FAILED)
		return 0;
	if (!atomic_compare_exchange_strong(&slot_table.chunks[index / SLOTS_CHUNK], &none,
					    chunk) &&
	    chunk != none)
		munmap(chunk, size);
	return index + 1;
}

/* A virtual thread whose spans were ended by other threads may never come back for its slot. If it
 * does at this very moment, a span is garbled: readers check what they get. */
static struct slot *take_over(uint64_t owner, size_t ways)
{
	for (size_t way = 0; way < ways; way++) {
		size_t index = slots_entry(owner, way);
		uint64_t former = slot_table.owners[index];
		struct slot *slot = slots_at(slot_table.numbers[index]);

		if (former && !(former & PLATFORM_OWNER) && slot && !slot->labels.size &&
		    spans_ended_elsewhere(slot) &&
		    atomic_compare_exchange_strong(&slot_table.owners[index], &former, owner)) {
			slot->spans.count = 0;
			return slot;
		}
	}
	return NULL;
}

static struct slot *claim(uint64_t owner)
{
	for (size_t way = 0; way < SLOTS_WAYS; way++) {
		size_t index = slots_entry(owner, way);
		_Atomic uint64_t *entry = &slot_table.owners[index];
		_Atomic uint32_t *number = &slot_table.numbers[index];
		uint64_t nobody = 0;

		if (relaxed_load(*entry))
			continue;

		struct slot *slot = *number ? NULL : take_over(owner, way);

		if (slot)
			return slot;
		if (!atomic_compare_exchange_strong(entry, &nobody, owner))
			continue;
		if (!*number)
			*number = new_slot();
		if (way >= SLOTS_FRONT_WAYS && !slot_table.has_outgrown_front)
			slot_table.has_outgrown_front = true;
		slot = slots_at(*number);
		if (slot) {
			slot->number = *number;
			slot->claim = entry;
		} else {
			*entry = 0;
		}
		return slot;
	}
	return take_over(owner, SLOTS_WAYS);
}

static void release(struct slot *slot)
{
	/* Pairs with the next claim's exchange. */
	atomic_store_explicit(slot->claim, 0, memory_order_release);
}

static void empty_and_release(struct slot *slot)
{
	labels_publish(slot, &(struct labels){ 0 });
	slot->spans.count = 0;
	slot->doubted_span = 0;
	release(slot);
}

static void on_thread_exit(void *number)
{
	empty_and_release(slots_at((uintptr_t)number));
}

/* By its CPU clock, which another thread can tell from its tid, and it can itself with no system
 * call. */
static uint64_t platform_owner(clockid_t clock)
{
	return hash_word(0, (uint64_t)clock) | PLATFORM_OWNER;
}

static struct slot *claim_for_platform_thread(void)
{
	clockid_t clock = 0;

	pthread_getcpuclockid(pthread_self(), &clock);

	struct slot *slot = claim(platform_owner(clock));

	if (slot)
		relaxed_store(slot->tid, clock_thread_of(clock));
	if (!slot ||
	    thread_word_set(&slot_table.own, (void *)(uintptr_t)slot->number, on_thread_exit))
		return slot;
	release(slot);
	return NULL;
}

struct slot *slots_claim(uint64_t thread)
{
	if (thread && !relaxed_load(slot_table.has_virtual_threads))
		relaxed_store(slot_table.has_virtual_threads, true);

	struct slot *slot = thread ? claim(thread) : claim_for_platform_thread();

	if (slot && thread)
		relaxed_store(slot->tid, 0);
	if (slot)
		relaxed_store(slot->holder, slots_holder(thread));
	return slot;
}

void slots_release_if_empty(uint64_t thread, struct slot *slot)
{
	if (thread && !slot->labels.size && !relaxed_load(slot->spans.count))
		release(slot);
}

static void copy_of_owner(uint64_t owner, enum event event, struct slots_copy *copy)
{
	struct slot *slot = owner && slot_table.count ? slots_of(owner) : NULL;
	bool wants_labels = !copy->labels.size, wants_spans = !copy->spans.count;

	if (!slot)
		return;
	if (wants_labels && (!labels_copy(slot, &copy->labels) || slots_of(owner) != slot))
		copy->labels.size = 0;
	if (wants_spans && (!spans_copy(slot, event, &copy->spans) || slots_of(owner) != slot))
		copy->spans.count = 0;
}

void slots_copy(uint64_t virtual_thread, pid_t tid, enum event event, struct slots_copy *copy)
{
	copy->labels.size = 0;
	copy->spans.count = 0;
	copy_of_owner(virtual_thread, event, copy);
	copy_of_owner(tid ? platform_owner(clock_of_thread(tid)) : 0, event, copy);
}

void slots_keep_after_fork(void)
{
	struct slot *old = slots_of(LABELS_OF_PLATFORM_THREAD);
	struct slot *slot = old ? slots_claim(LABELS_OF_PLATFORM_THREAD) : NULL;

	if (!slot)
		return;
	labels_publish(slot, &old->labels);
	empty_and_release(old);
}
