#include "platform/os/clock.h"
#include "sampler/record.h"
#include "sampler/slots.h"

#include <stddef.h>
#include <sys/param.h>

/* An id holds a serial number, then its slot's number, then its place among the words. */
enum {
	PLACE_BITS = 7,
	SLOT_BITS = 18,
};

_Static_assert(SPANS_WORDS < 1 << PLACE_BITS && SLOTS_MOST < 1 << SLOT_BITS, "an id's fields");

static size_t place_of(uint64_t id)
{
	return id % (1 << PLACE_BITS);
}

static uint32_t slot_number_of(uint64_t id)
{
	return (id >> PLACE_BITS) % (1 << SLOT_BITS);
}

static uint64_t next_id(const struct slot *slot, size_t place)
{
	uint64_t serial = (relaxed_load(slot->newest_span) >> (SLOT_BITS + PLACE_BITS)) + 1;

	return ((serial << SLOT_BITS | slot->number) << PLACE_BITS | place) & ~SPANS_ENDED;
}

/* Leaves out those at the top that other threads have ended. */
static size_t words_in_use(const struct spans_open *spans, size_t count)
{
	size_t used = 0;

	spans_for_each(entry, spans->words, count)
		if (!(relaxed_load(entry->id) & SPANS_ENDED))
			used = (size_t)((uint64_t *)entry - spans->words) + entry->words;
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

		sum += id & SPANS_ENDED ? 0 : id;
	}
	return sum;
}

uint32_t spans_slot_if_outermost(uint64_t id)
{
	return place_of(id) ? 0 : slot_number_of(id);
}

/* Cuts between characters of UTF-8. */
static size_t length_within(const char *text, size_t size)
{
	size_t length = strnlen(text, size - 1);

	while (length > 0 && (text[length] & 0xc0) == 0x80)
		length--;
	return length;
}

static char *put_text(char *to, const char *text, size_t length)
{
	if (length)
		memcpy(to, text, length);
	to[length] = '\0';
	return to + length + 1;
}

uint64_t spans_begin(uint64_t thread, const char *name, const char *trace_id)
{
	/* First, since reading the clock waits for all that comes before it. */
	uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);
	struct slot *slot = slots_of(thread) ?: slots_claim(thread);

	if (!slot)
		return 0;

	size_t name_length = length_within(name, SPANS_NAME_SIZE);
	size_t trace_length = trace_id ? length_within(trace_id, SPANS_TRACE_SIZE) : 0;
	size_t words =
		trace_words_for(offsetof(struct span_entry, text) + name_length + trace_length + 2);
	size_t place = words_in_use(&slot->spans, relaxed_load(slot->spans.count));

	if (place + words > SPANS_WORDS)
		return 0;

	struct span_entry *entry = (struct span_entry *)&slot->spans.words[place];
	uint64_t id = next_id(slot, place);

	relaxed_store(slot->spans.count, place);
	/* These two pair with copy_spans's acquire and fence: a copy that this spoils is refused.
	 */
	atomic_store_explicit(&slot->newest_span, id, memory_order_release);
	atomic_thread_fence(memory_order_release);
	relaxed_store(entry->id, id);
	entry->words = (uint8_t)words;
	put_text(put_text(entry->text, name, name_length), trace_id, trace_length);
	entry->start_ns = start_ns;
	/* Pairs with the acquires of the count. */
	atomic_store_explicit(&slot->spans.count, place + words, memory_order_release);
	return id;
}

static bool copy_spans(const struct slot *slot, struct spans_open *copy)
{
	uint64_t newest = atomic_load_explicit(&slot->newest_span, memory_order_acquire);
	size_t count = atomic_load_explicit(&slot->spans.count, memory_order_acquire);

	memcpy(copy->words, slot->spans.words, count * sizeof(*copy->words));
	relaxed_store(copy->count, count);
	atomic_thread_fence(memory_order_acquire);
	return relaxed_load(slot->newest_span) == newest;
}

bool spans_copy(struct slot *slot, enum event event, struct spans_open *copy)
{
	if (!copy_spans(slot, copy))
		return false;
	spans_note_sample(slot, event, copy);
	/* One that ended meanwhile may not have seen the note. Its own thread has no fence, so in
	 * the rarest case this misses that too, and the span shows as unfinished. */
	atomic_thread_fence(memory_order_seq_cst);
	return relaxed_load(slot->spans.count) >= relaxed_load(copy->count);
}

/* Tells that those from `id` on have ended, as far as they were sampled. */
__attribute__((noinline)) static void write_end(enum event event, uint64_t id, uint64_t sampled,
						const uint64_t *words, size_t count)
{
	struct sample_header header = { .event = event,
					.state = SAMPLE_STATE_SPAN_END,
					.serial = (uint32_t)place_of(id) };
	uint64_t end_ns = clock_ns(CLOCK_MONOTONIC);
	struct record record;
	size_t told = 0;

	if (!record_begin(&record, &header, NULL))
		return;
	spans_for_each(entry, words, count)
		if ((relaxed_load(entry->id) & ~SPANS_ENDED) <= sampled)
			told += entry->words;
	record_add_spans(&record, words, MIN(told, count));
	*record.trace.at++ = end_ns;
	record_commit(&record);
}

static inline void record_end(const struct slot *slot, uint64_t id, const uint64_t *words,
			      size_t count)
{
	for (enum event event = 0; event < EVENT_COUNT; event++) {
		uint64_t sampled = relaxed_load(slot->sampled_spans[event]);

		if (sampled >= id)
			write_end(event, id, sampled, words, count);
	}
}

/* Its thread may be doing anything, so only the id is touched. */
__attribute__((noinline)) static void end_from_elsewhere(struct slot *slot, uint64_t id)
{
	struct span_entry *entry = (struct span_entry *)&slot->spans.words[place_of(id)];
	struct spans_open copy;
	uint64_t open_id = id;
	bool is_copied = copy_spans(slot, &copy) && place_of(id) < copy.count;

	if (atomic_compare_exchange_strong(&entry->id, &open_id, id | SPANS_ENDED) && is_copied)
		record_end(
			slot, id, copy.words,
			MIN(place_of(id) + ((struct span_entry *)&copy.words[place_of(id)])->words,
			    copy.count));
}

/* NULL unless the span is open. */
static struct slot *slot_with(uint64_t id)
{
	struct slot *slot = slots_at(slot_number_of(id));
	size_t place = place_of(id), count = slot ? relaxed_load(slot->spans.count) : 0;

	return place < count && relaxed_load(
					((struct span_entry *)&slot->spans.words[place])->id) == id
		       ? slot
		       : NULL;
}

bool spans_is_own(uint64_t thread, uint64_t id)
{
	const struct slot *slot = slot_with(id);

	return slot && relaxed_load(slot->holder) == slots_holder(thread);
}

void spans_end(uint64_t thread, uint64_t id)
{
	struct slot *slot = slot_with(id);

	if (!slot)
		return;

	size_t place = place_of(id), count = relaxed_load(slot->spans.count);

	if (relaxed_load(slot->holder) != slots_holder(thread)) {
		end_from_elsewhere(slot, id);
		return;
	}
	relaxed_store(slot->spans.count, words_in_use(&slot->spans, place));
	/* A handler that still saw them has left its note by now. */
	atomic_signal_fence(memory_order_seq_cst);
	record_end(slot, id, slot->spans.words, count);
	slots_release_if_empty(thread, slot);
}
