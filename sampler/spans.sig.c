#include "sampler/slots.h"

void spans_note_sample(struct slot *slot, enum event event, const struct spans_open *sampled)
{
	/* Pairs with spans_begin's release: the entries below it are whole. */
	size_t count = atomic_load_explicit(&sampled->count, memory_order_acquire);
	uint64_t innermost = 0;

	spans_for_each(entry, sampled->words, count)
		innermost = relaxed_load(entry->id) & ~SPANS_ENDED;
	if (innermost)
		relaxed_store(slot->sampled_spans[event], innermost);
}
