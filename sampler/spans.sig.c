#include "sampler/spans_entry.h"

#include <string.h>

enum {
	/* Links that one sample follows. */
	MOST_LINKS = 32
};

struct unbound_span *_Atomic spans_unbound;

bool spans_is_open(uint64_t id)
{
	return spans_slot_with(id) || spans_unbound_with(id);
}

uint64_t spans_resolve(struct spans_context context)
{
	return spans_is_open(context.innermost)	  ? context.innermost
	       : spans_is_open(context.outermost) ? context.outermost
						  : 0;
}

struct span_entry *spans_newest_until(const struct slot *slot, uint64_t limit)
{
	/* Pairs with the release of a new entry: those below the count are whole. */
	size_t count = atomic_load_explicit(&slot->spans.count, memory_order_acquire);
	struct span_entry *newest = NULL;
	uint64_t newest_id = 0;

	spans_for_each(entry, slot->spans.words, count) {
		uint64_t id = atomic_load_explicit(&entry->id, memory_order_acquire);

		if (id > newest_id && id <= limit && !(id & SPANS_ENDED)) {
			newest = entry;
			newest_id = id;
		}
	}
	return newest;
}

/* Spans are found from the inside out, so `words` fills from its end, down to `at`. */
struct gathering {
	uint64_t *words;
	size_t at;
	enum event event;
	bool is_torn;
};

/* When room runs out the inner ones go, and their samples count for those around them. */
static void prepend(struct gathering *into, const struct span_entry *entry, const uint64_t *end)
{
	size_t words = entry->words;

	if (words < SPANS_HEAD_WORDS || (const uint64_t *)entry + words > end) {
		into->is_torn = true;
		return;
	}
	into->at = (words > into->at ? SPANS_WORDS : into->at) - words;
	memcpy(into->words + into->at, entry, words * sizeof(uint64_t));
}

static void raise_to(_Atomic uint64_t *value, uint64_t least)
{
	for (uint64_t seen = relaxed_load(*value);
	     seen < least && !atomic_compare_exchange_weak(value, &seen, least);)
		;
}

static void note_sample(const struct gathering *into, struct slot *slot, uint64_t id)
{
	raise_to(&slot->sampled_spans[into->event], id);
	raise_to(&slot->sampled_span, id);
}

static void gather_doubted(struct gathering *into, struct slot *slot)
{
	/* Cleared before the entry changes, and so before the version does. */
	uint64_t id = slot->doubted_span;

	if (!id)
		return;
	prepend(into, spans_entry_at(slot->spans.words + spans_place_of(id)),
		slot->spans.words + SPANS_WORDS);
	if (into->is_torn)
		return;
	into->words[into->at] = id;
	spans_entry_at(into->words + into->at)->kind = ENTRY_OF_DOUBT;
	note_sample(into, slot, id);
}

/* Returns the span that a link leads on to, or zero. */
static uint64_t gather_from_slot(struct gathering *into, struct slot *slot, uint64_t limit)
{
	uint64_t version = atomic_load_explicit(&slot->newest_span, memory_order_acquire);
	uint64_t innermost = 0;
	const struct span_entry *entry;

	if (limit == UINT64_MAX)
		gather_doubted(into, slot);
	for (size_t left = SPANS_WORDS;
	     (entry = spans_newest_until(slot, limit)) && entry->kind != ENTRY_OF_LINK && left;
	     left--) {
		limit = (relaxed_load(entry->id) & ~SPANS_ENDED) - 1;
		innermost = innermost ?: limit + 1;
		prepend(into, entry, slot->spans.words + SPANS_WORDS);
	}

	uint64_t next = entry ? spans_resolve(*spans_context_in(entry)) : 0;

	if (innermost && into->event != EVENT_COUNT) {
		note_sample(into, slot, innermost);
		/* One that ended meanwhile may not have seen the note. Its own thread has no fence,
		 * so in the rarest case this misses that too, and the span shows as unfinished. */
		into->is_torn |= !spans_slot_with(innermost);
	}
	atomic_thread_fence(memory_order_acquire);
	into->is_torn |= relaxed_load(slot->newest_span) != version;
	return next;
}

/* Returns the span around it, or zero. */
static uint64_t gather_unbound(struct gathering *into, uint64_t id)
{
	struct unbound_span *span = spans_unbound_with(id);

	if (!span)
		return 0;

	uint64_t next = spans_resolve(span->parent);

	prepend(into, spans_entry_at(span->entry), span->entry + SPANS_ENTRY_WORDS);
	if (into->event != EVENT_COUNT)
		span->sampled |= EVENT_BIT(into->event);
	atomic_thread_fence(memory_order_acquire);
	into->is_torn |= !spans_unbound_with(id);
	return next;
}

size_t spans_gather(struct slot *slot, uint64_t limit, enum event event,
		    uint64_t words[SPANS_WORDS])
{
	struct gathering into = { words, SPANS_WORDS, .event = event };

	for (int links = 0; limit && links <= MOST_LINKS; links++) {
		limit = slot ? gather_from_slot(&into, slot, limit) : gather_unbound(&into, limit);
		slot = spans_slot_with(limit);
	}
	if (into.is_torn)
		return 0;
	memmove(words, words + into.at, (SPANS_WORDS - into.at) * sizeof(*words));
	return SPANS_WORDS - into.at;
}

size_t spans_sample(struct slot *slot, enum event event, uint64_t words[SPANS_WORDS])
{
	return spans_gather(slot, UINT64_MAX, event, words);
}
