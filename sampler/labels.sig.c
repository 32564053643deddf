#include "arch/hot.h"
#include "sampler/label_table.h"
#include "walker/walk.h"

struct label_table label_table;

struct label_slot *label_table_slot(uintptr_t number)
{
	struct label_slot *chunk = number - 1 < LABEL_BUCKETS * LABEL_WAYS
					   ? label_table.chunks[(number - 1) / LABEL_CHUNK]
					   : NULL;

	return chunk ? &chunk[(number - 1) % LABEL_CHUNK] : NULL;
}

struct label_slot *label_table_find(uint64_t owner)
{
	size_t bucket = owner % LABEL_BUCKETS;

	/* Pairs with claim's exchange: the slot was emptied by its last owner. */
	for (size_t way = 0; owner && way < LABEL_WAYS; way++)
		if (atomic_load_explicit(&label_table.owners[bucket][way], memory_order_acquire) ==
		    owner)
			return label_table_slot(label_table.slot_numbers[bucket][way]);
	return NULL;
}

EVERY_SAMPLE const struct labels *labels_current(const sigset_t *blocked)
{
	struct label_slot *slot = NULL;

	if (relaxed_load(label_table.has_virtual_threads))
		slot = label_table_find(walk_java_thread_id(blocked));
	if (!slot)
		slot = label_table_slot((uintptr_t)thread_word_get(&label_table.own));
	if (!slot)
		return NULL;
	/* Pairs with publish's releases: whichever copy this picks is whole. */
	return atomic_load_explicit(&slot->staged, memory_order_acquire) ?: &slot->labels;
}
