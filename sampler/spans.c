#include "platform/os/clock.h"
#include "platform/os/quick_clock.h"
#include "sampler/record.h"
#include "sampler/spans_entry.h"
#include "sampler/spans_overlap.h"

#include <sys/param.h>

enum {
	LINK_WORDS = SPANS_HEAD_WORDS + sizeof(struct spans_context) / sizeof(uint64_t),
	COPY_WORDS = SPANS_ENTRY_WORDS + SPANS_HEAD_WORDS,
};

static size_t place_in(const struct spans_open *spans, const struct span_entry *entry)
{
	return (size_t)((const uint64_t *)entry - spans->words);
}

/* Leaves out the holes at the top. */
static size_t words_in_use(const struct spans_open *spans, size_t count)
{
	size_t used = 0;

	spans_for_each(entry, spans->words, count)
		if (!(relaxed_load(entry->id) & SPANS_ENDED))
			used = place_in(spans, entry) + entry->words;
	return used;
}

bool spans_ended_elsewhere(const struct slot *slot)
{
	size_t count = slot->spans.count;

	return count && !words_in_use(&slot->spans, count);
}

uint64_t spans_print(const struct slot *slot)
{
	size_t count = slot->spans.count;
	uint64_t sum = 0;

	spans_for_each(entry, slot->spans.words, count) {
		uint64_t id = relaxed_load(entry->id);

		if (id & SPANS_ENDED)
			continue;
		if (entry->kind != ENTRY_OF_LINK) {
			sum += id;
			continue;
		}

		struct spans_context context = *spans_context_in(entry);

		sum += spans_is_open(context.innermost) ? id + context.innermost : 0;
		sum += spans_is_open(context.outermost) ? id + context.outermost : 0;
	}
	return sum;
}

uint32_t spans_slot_if_outermost(uint64_t id)
{
	return spans_place_of(id) ? 0 : spans_number_of(id);
}

/* Cuts between characters of UTF-8. */
static size_t length_within(const char *text, size_t size)
{
	size_t length = text ? strnlen(text, size - 1) : 0;

	while (length > 0 && (text[length] & 0xc0) == 0x80)
		length--;
	return length;
}

struct texts {
	const char *name, *trace_id;
	size_t name_length, trace_length, words; /* the last is of the whole entry */
};

static inline struct texts measure(const char *name, const char *trace_id)
{
	struct texts texts = { name, trace_id, length_within(name, SPANS_NAME_SIZE),
			       .trace_length = length_within(trace_id, SPANS_TRACE_SIZE) };

	texts.words = trace_words_for(offsetof(struct span_entry, text) + texts.name_length +
				      texts.trace_length + 2);
	return texts;
}

static char *put_text(char *to, const char *text, size_t length)
{
	if (length)
		memcpy(to, text, length);
	to[length] = '\0';
	return to + length + 1;
}

static inline void fill(struct span_entry *entry, uint64_t start_ns, const struct texts *texts)
{
	entry->start_ns = start_ns;
	entry->kind = ENTRY_OF_SPAN;
	put_text(put_text(entry->text, texts->name, texts->name_length), texts->trace_id,
		 texts->trace_length);
}

void spans_fill(struct span_entry *entry, uint64_t start_ns, const char *name, const char *trace_id)
{
	struct texts texts = measure(name, trace_id);

	entry->words = (uint8_t)texts.words;
	fill(entry, start_ns, &texts);
}

/* Pairs with the acquire and the fence of a gathering: a copy that a change spoils is refused. */
static void announce_change(struct slot *slot, uint64_t version)
{
	atomic_store_explicit(&slot->newest_span, version, memory_order_release);
	atomic_thread_fence(memory_order_release);
}

/* Joins the first holes that have room into one of that size. The thread's own handler finds a
 * whole chain of entries after each step. NULL if there are none. */
__attribute__((noinline)) static struct span_entry *reuse_holes(struct slot *slot, size_t words)
{
	struct span_entry *first = NULL;
	size_t room = 0;

	spans_for_each(entry, slot->spans.words, relaxed_load(slot->spans.count)) {
		first = room ? first : entry;
		room = relaxed_load(entry->id) & SPANS_ENDED ? room + entry->words : 0;
		if (room >= words)
			break;
	}
	if (!first || room < words)
		return NULL;
	first->words = (uint8_t)room;
	atomic_signal_fence(memory_order_seq_cst);
	if (room - words >= SPANS_HEAD_WORDS) {
		struct span_entry *rest = spans_entry_at((uint64_t *)first + words);

		relaxed_store(rest->id, SPANS_ENDED);
		rest->words = (uint8_t)(room - words);
		atomic_signal_fence(memory_order_seq_cst);
		first->words = (uint8_t)words;
	}
	return first;
}

/* A hole to fill in and then publish, or NULL. Entries never move: other threads may end them. */
static inline struct span_entry *reserve(struct slot *slot, size_t words)
{
	size_t place = words_in_use(&slot->spans, relaxed_load(slot->spans.count));
	struct span_entry *entry = spans_entry_at(slot->spans.words + place);

	relaxed_store(slot->spans.count, place);
	relaxed_store(slot->doubted_span, 0);
	announce_change(slot, relaxed_load(slot->newest_span) ^ SPANS_ENDED);
	if (place + words > SPANS_WORDS)
		return reuse_holes(slot, words);
	entry->words = (uint8_t)words;
	return entry;
}

static inline uint64_t publish(struct slot *slot, struct span_entry *entry)
{
	size_t place = place_in(&slot->spans, entry);
	uint64_t id = spans_id_after(relaxed_load(slot->newest_span), slot->number, place);

	announce_change(slot, id);
	relaxed_store(entry->id, id);
	/* Pairs with the acquires of the count. */
	atomic_store_explicit(&slot->spans.count,
			      MAX(relaxed_load(slot->spans.count), place + entry->words),
			      memory_order_release);
	return id;
}

uint64_t spans_begin(uint64_t thread, const char *name, const char *trace_id)
{
	uint64_t start_ns = quick_clock_ns();
	struct slot *slot = slots_of(thread) ?: slots_claim(thread);
	struct texts texts = measure(name, trace_id);
	struct span_entry *entry = slot ? reserve(slot, texts.words) : NULL;

	if (!entry)
		return 0;
	fill(entry, start_ns, &texts);
	return publish(slot, entry);
}

uint64_t spans_enter(uint64_t thread, struct spans_context context)
{
	struct slot *slot = slots_of(thread) ?: slots_claim(thread);
	struct span_entry *entry = slot ? reserve(slot, LINK_WORDS) : NULL;

	if (!entry)
		return 0;
	entry->kind = ENTRY_OF_LINK;
	entry->text[0] = entry->text[1] = '\0';
	*spans_context_in(entry) = context;
	return publish(slot, entry);
}

struct spans_context spans_context_of(uint64_t thread)
{
	const struct slot *slot = slots_of(thread);
	struct spans_context context = { 0 };
	const struct span_entry *entry;

	for (uint64_t limit = UINT64_MAX; slot && (entry = spans_newest_until(slot, limit));
	     limit = context.outermost - 1) {
		if (entry->kind == ENTRY_OF_LINK)
			return (struct spans_context){
				context.innermost ?: spans_context_in(entry)->innermost,
				spans_context_in(entry)->outermost
			};
		context.outermost = relaxed_load(entry->id) & ~SPANS_ENDED;
		context.innermost = context.innermost ?: context.outermost;
	}
	return context;
}

bool spans_copy(struct slot *slot, enum event event, struct spans_open *copy)
{
	size_t count = spans_sample(slot, event, copy->words);

	relaxed_store(copy->count, count);
	return count;
}

void spans_describe_end(struct span_end *end, const struct span_entry *entry, struct slot *slot,
			uint64_t limit)
{
	end->outer = spans_gather(slot, limit, EVENT_COUNT, end->words);
	memcpy(end->words + end->outer, entry, entry->words * sizeof(*end->words));
	end->words[end->outer] &= ~SPANS_ENDED;
}

void spans_write_end(const struct span_end *end, unsigned events)
{
	struct sample_header header = { .state = SAMPLE_STATE_SPAN_END,
					.serial = (uint32_t)end->outer };
	uint64_t end_ns = clock_ns(CLOCK_MONOTONIC);
	struct record record;

	for (; header.event < EVENT_COUNT; header.event++) {
		if (!(events & EVENT_BIT(header.event)) || !record_begin(&record, &header, NULL))
			continue;
		record_add_spans(&record, end->words,
				 end->outer + spans_entry_at(end->words + end->outer)->words);
		*record.trace.at++ = end_ns;
		record_commit(&record);
	}
}

/* Once the entry is marked as ended. `is_cut` says that the program did not end it itself. */
__attribute__((noinline)) static void tell_end(struct slot *slot, const struct span_entry *entry,
					       uint64_t id, bool is_cut)
{
	struct span_end end;
	unsigned events = 0;

	if (entry->kind == ENTRY_OF_LINK)
		return;
	for (enum event event = 0; event < EVENT_COUNT; event++)
		events |= relaxed_load(slot->sampled_spans[event]) >= id ? EVENT_BIT(event) : 0;
	spans_describe_end(&end, entry, slot, events ? id - 1 : 0);
	if (events)
		spans_write_end(&end, events);
	if (is_cut)
		spans_note_cut(&end, events);
}

static struct span_entry *copy_entry(const struct slot *slot, uint64_t id,
				     uint64_t copy[COPY_WORDS])
{
	size_t place = spans_place_of(id);

	return memcpy(copy, slot->spans.words + place,
		      MIN(COPY_WORDS, SPANS_WORDS - place) * sizeof(*copy));
}

/* Its thread may be doing anything, so only the id is touched. */
__attribute__((noinline)) static void end_from_elsewhere(struct slot *slot, uint64_t id)
{
	uint64_t words[COPY_WORDS], open_id = id;
	const struct span_entry *copy = copy_entry(slot, id, words);

	/* An entry that still has its id has not changed. */
	if (atomic_compare_exchange_strong(
		    &spans_entry_at(slot->spans.words + spans_place_of(id))->id, &open_id,
		    id | SPANS_ENDED))
		tell_end(slot, copy, id, false);
}

/* For a span that is not open. One that was doubted all this time has its samples after all. */
__attribute__((noinline)) static void end_late(uint64_t id)
{
	struct slot *slot = slots_at(spans_number_of(id));

	spans_end_late(id);
	if (!slot || relaxed_load(slot->doubted_span) != id)
		return;

	uint64_t words[COPY_WORDS], doubted = id;
	struct span_entry *copy = copy_entry(slot, id, words);

	if (!atomic_compare_exchange_strong(&slot->doubted_span, &doubted, 0))
		return;
	tell_end(slot, copy, id, false);
	copy->kind = ENTRY_OF_DOUBT;
	tell_end(slot, copy, id, false);
}

static inline void end_own(struct slot *slot, struct span_entry *entry, bool is_cut)
{
	uint64_t id = relaxed_load(entry->id);

	relaxed_store(entry->id, id | SPANS_ENDED);
	/* A handler that still saw it has left its note by now. */
	atomic_signal_fence(memory_order_seq_cst);
	if (is_cut || relaxed_load(slot->sampled_span) >= id)
		tell_end(slot, entry, id, is_cut);
}

/* Those that began after `outer` are inside it, up to the first that only overlaps it. */
__attribute__((noinline)) static void end_inner(struct slot *slot, const struct span_entry *outer,
						uint64_t outer_id)
{
	uint64_t limit = UINT64_MAX, oldest = 0;
	struct span_entry *inner;

	spans_for_each(entry, slot->spans.words, relaxed_load(slot->spans.count)) {
		uint64_t id = relaxed_load(entry->id);

		if (id > outer_id && id <= limit && !(id & SPANS_ENDED) &&
		    spans_overlaps(entry, outer))
			limit = id - 1;
	}
	while ((inner = spans_newest_until(slot, limit)) && relaxed_load(inner->id) > outer_id) {
		oldest = relaxed_load(inner->id);
		end_own(slot, inner, true);
	}
	/* A virtual thread gives its slot up. */
	if (oldest && limit == UINT64_MAX && relaxed_load(slot->tid))
		relaxed_store(slot->doubted_span, oldest);
}

static bool is_own(uint64_t thread, const struct slot *slot)
{
	return relaxed_load(slot->holder) == slots_holder(thread);
}

uint64_t spans_if_last(uint64_t thread, uint64_t id)
{
	const struct slot *slot = spans_slot_with(id);

	if (!slot || !is_own(thread, slot))
		return 0;
	spans_for_each(entry, slot->spans.words, relaxed_load(slot->spans.count))
		if (relaxed_load(entry->id) != id && !(relaxed_load(entry->id) & SPANS_ENDED))
			return 0;
	return id - spans_place_of(id);
}

void spans_end(uint64_t thread, uint64_t id)
{
	struct slot *slot = spans_slot_with(id);

	if (!slot) {
		end_late(id);
		return;
	}
	if (!is_own(thread, slot)) {
		end_from_elsewhere(slot, id);
		return;
	}

	struct span_entry *entry = spans_entry_at(slot->spans.words + spans_place_of(id));

	if (relaxed_load(slot->newest_span) != id)
		end_inner(slot, entry, id);
	end_own(slot, entry, false);
	relaxed_store(slot->spans.count,
		      words_in_use(&slot->spans, relaxed_load(slot->spans.count)));
	slots_release_if_empty(thread, slot);
}
