#include "sampler/slots.h"

#include "platform/arch/hot.h"
#include "walker/walk.h"

struct slot_table slot_table;

static inline struct slot *find_among(uint64_t owner, size_t first_way, size_t ways)
{
	for (size_t entry = slots_entry(owner, first_way); ways > 0; ways--, entry++)
		/* Pairs with claim's exchange: the slot was emptied by its last owner. */
		if (atomic_load_explicit(&slot_table.owners[entry], memory_order_acquire) == owner)
			return slots_at(slot_table.numbers[entry]);
	return NULL;
}

struct slot *slots_of(uint64_t thread)
{
	if (!thread)
		return slots_at((uintptr_t)thread_word_get(&slot_table.own));

	struct slot *slot = find_among(thread, 0, SLOTS_FRONT_WAYS);

	return slot || !relaxed_load(slot_table.has_outgrown_front)
		       ? slot
		       : find_among(thread, SLOTS_FRONT_WAYS, SLOTS_BUCKET_WAYS);
}

static void take_from(struct slot *slot, struct slots_current *current)
{
	if (!slot)
		return;

	/* Pairs with labels_publish's releases: whichever copy this picks is whole. */
	const struct labels *labels =
		atomic_load_explicit(&slot->staged, memory_order_acquire) ?: &slot->labels;

	if (labels->size)
		current->labels = labels;
	if (relaxed_load(slot->spans.count) || relaxed_load(slot->doubted_span))
		current->with_spans = slot;
}

EVERY_SAMPLE struct slots_current slots_current(const sigset_t *blocked)
{
	struct slots_current current = { 0 };
	uint64_t id =
		relaxed_load(slot_table.has_virtual_threads) ? walk_java_thread_id(blocked) : 0;

	take_from(slots_of(LABELS_OF_PLATFORM_THREAD), &current);
	if (id)
		take_from(slots_of(id), &current);
	return current;
}
