/* spans_entry.h - the ids and entries that the files of spans.h share. */
#pragma once

#include "sampler/slots.h"

#include <stddef.h>

/* An id holds a serial number, then its slot's number, then its place among the words. Numbers
 * after the slots' are those of unbound spans. */
enum {
	SPANS_PLACE_BITS = 7,
	SPANS_SLOT_BITS = 18,
	SPANS_UNBOUND_MOST = 1 << 15,
	SPANS_ENTRY_WORDS =
		(offsetof(struct span_entry, text) + SPANS_NAME_SIZE + SPANS_TRACE_SIZE + 7) / 8,
	SPANS_HEAD_WORDS = sizeof(struct span_entry) / 8,
};

_Static_assert(SPANS_WORDS < 1 << SPANS_PLACE_BITS &&
		       SLOTS_MOST + SPANS_UNBOUND_MOST < 1 << SPANS_SLOT_BITS,
	       "an id's fields");

/* A span that belongs to no thread: see spans_unbound.h. */
struct unbound_span {
	alignas(ARCH_CACHE_LINE) atomic_bool is_taken;
	_Atomic unsigned sampled; /* EVENT_BITs */
	struct spans_context parent;
	uint64_t entry[SPANS_ENTRY_WORDS];
};

/* What a record says of a span that has ended. */
struct span_end {
	size_t outer; /* the words before its own entry, which may have grown to fill a hole */
	uint64_t words[SPANS_WORDS + SPANS_ENTRY_WORDS + SPANS_HEAD_WORDS];
};

/* SPANS_UNBOUND_MOST of them, or NULL before the first. */
extern struct unbound_span *_Atomic spans_unbound;

static inline struct span_entry *spans_entry_at(const uint64_t *words)
{
	return (struct span_entry *)words;
}

static inline size_t spans_place_of(uint64_t id)
{
	return id % (1 << SPANS_PLACE_BITS);
}

static inline uint32_t spans_number_of(uint64_t id)
{
	return (id >> SPANS_PLACE_BITS) % (1 << SPANS_SLOT_BITS);
}

static inline uint64_t spans_id_after(uint64_t id, uint32_t number, size_t place)
{
	uint64_t serial = (id >> (SPANS_SLOT_BITS + SPANS_PLACE_BITS)) + 1;

	return ((serial << SPANS_SLOT_BITS | number) << SPANS_PLACE_BITS | place) & ~SPANS_ENDED;
}

/* A link has the context after its head. */
static inline struct spans_context *spans_context_in(const struct span_entry *link)
{
	return (struct spans_context *)((uint64_t *)link + SPANS_HEAD_WORDS);
}

/* Context: signal, for the rest of these. NULL unless the span is open, and of that kind. */
static inline struct slot *spans_slot_with(uint64_t id)
{
	struct slot *slot = slots_at(spans_number_of(id));
	size_t place = spans_place_of(id);

	return slot && place < relaxed_load(slot->spans.count) &&
			       relaxed_load(spans_entry_at(slot->spans.words + place)->id) == id
		       ? slot
		       : NULL;
}

static inline struct unbound_span *spans_unbound_with(uint64_t id)
{
	struct unbound_span *all = spans_unbound;
	uint32_t index = spans_number_of(id) - SLOTS_MOST - 1;

	return all && index < SPANS_UNBOUND_MOST && spans_entry_at(all[index].entry)->id == id
		       ? &all[index]
		       : NULL;
}

/* The open entry with the greatest id up to `limit`, or NULL. */
struct span_entry *spans_newest_until(const struct slot *slot, uint64_t limit);
/* The span that a context stands for now, or zero. */
uint64_t spans_resolve(struct spans_context context);
/* As spans_sample, outwards from the slot's entry at or before `limit`, or with no slot from the
 * unbound span of that id. EVENT_COUNT notes no sample. */
size_t spans_gather(struct slot *slot, uint64_t limit, enum event event,
		    uint64_t words[SPANS_WORDS]);

/* Context: thread, for the rest. */

/* Fills in all but the id of an entry of SPANS_ENTRY_WORDS. */
void spans_fill(struct span_entry *entry, uint64_t start_ns, const char *name,
		const char *trace_id);
/* The entry, after those that spans_gather finds around it. */
void spans_describe_end(struct span_end *end, const struct span_entry *entry, struct slot *slot,
			uint64_t limit);
/* Tells each of the EVENT_BITs that the span ends now. */
void spans_write_end(const struct span_end *end, unsigned events);
