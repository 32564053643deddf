#include "sampler/spans_overlap.h"

#include "platform/base/hash.h"

#include <string.h>

/* The id of a cut span while a thread reads or writes it. */
#define BUSY UINT64_MAX

enum {
	CUT_SPANS = 32,
	OVERLAPPING_NAMES = 256,
};

static struct cut_span {
	_Atomic uint64_t id;
	unsigned events;
	struct span_end end;
} cut_spans[CUT_SPANS];

static _Atomic uint64_t overlapping_names[OVERLAPPING_NAMES]; /* their hashes */

static uint64_t hash_name(const struct span_entry *entry)
{
	return hash_bytes(0, entry->text, strlen(entry->text));
}

static const char *trace_id_of(const struct span_entry *entry)
{
	return entry->text + strlen(entry->text) + 1;
}

bool spans_overlaps(const struct span_entry *later, const struct span_entry *earlier)
{
	const char *trace_id = trace_id_of(later), *earlier_id = trace_id_of(earlier);
	uint64_t name = hash_name(later);

	/* Work that entered a link leaves it again. */
	if (later->kind == ENTRY_OF_LINK ||
	    relaxed_load(overlapping_names[name % OVERLAPPING_NAMES]) == name)
		return true;
	if (*trace_id)
		return strcmp(trace_id, earlier_id) != 0;
	return earlier->kind != ENTRY_OF_LINK && strcmp(later->text, earlier->text) == 0;
}

static struct cut_span *place_for(uint64_t id)
{
	return &cut_spans[hash_word(0, id) % CUT_SPANS];
}

void spans_note_cut(const struct span_end *end, unsigned events)
{
	uint64_t id = end->words[end->outer];
	struct cut_span *cut = place_for(id);

	if (atomic_exchange(&cut->id, BUSY) == BUSY)
		return;
	cut->events = events;
	cut->end = *end;
	cut->id = id;
}

void spans_end_late(uint64_t id)
{
	struct cut_span *cut = place_for(id);

	if (!id || id == BUSY || relaxed_load(cut->id) != id ||
	    !atomic_compare_exchange_strong(&cut->id, &id, BUSY))
		return;

	uint64_t name = hash_name(spans_entry_at(cut->end.words + cut->end.outer));

	relaxed_store(overlapping_names[name % OVERLAPPING_NAMES], name);
	spans_write_end(&cut->end, cut->events);
	cut->id = 0;
}
