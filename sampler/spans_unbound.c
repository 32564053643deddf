#include "sampler/spans_unbound.h"

#include "platform/base/hash.h"
#include "platform/os/quick_clock.h"
#include "sampler/spans_entry.h"

#include <string.h>
#include <sys/mman.h>

enum {
	/* A thread tries the same few first, which keeps them in its cache and the rest untouched.
	 */
	FRONT = 512,
	FRONT_TRIES = 4,
	TRIES = 64,
};

static struct unbound_span *table(void)
{
	const size_t size = SPANS_UNBOUND_MOST * sizeof(struct unbound_span);
	struct unbound_span *all = spans_unbound;

	if (all)
		return all;

	void *mapped = mmap(NULL, size, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (mapped != MAP_FAILED && !atomic_compare_exchange_strong(&spans_unbound, &all, mapped))
		munmap(mapped, size);
	return spans_unbound;
}

uint64_t spans_open_unbound(uint64_t thread, struct spans_context parent, const char *name,
			    const char *trace_id)
{
	uint64_t start_ns = quick_clock_ns(), home = hash_word(0, slots_holder(thread));
	struct unbound_span *all = table();

	for (uint64_t try = 0; all && try < TRIES; try++) {
		uint32_t index = try < FRONT_TRIES
					 ? (home + try) % FRONT
					 : hash_word(start_ns, try) %
						   (try < TRIES / 8 ? FRONT : SPANS_UNBOUND_MOST);
		struct unbound_span *span = &all[index];
		struct span_entry *entry = spans_entry_at(span->entry);

		if (relaxed_load(span->is_taken) || atomic_exchange(&span->is_taken, true))
			continue;

		uint64_t id = spans_id_after(relaxed_load(entry->id), SLOTS_MOST + 1 + index, 0);

		relaxed_store(span->sampled, 0);
		span->parent = parent;
		spans_fill(entry, start_ns, name, trace_id);
		/* Pairs with the load in spans_unbound_with. */
		atomic_store_explicit(&entry->id, id, memory_order_release);
		return id;
	}
	return 0;
}

bool spans_unbound_is_sampled(uint64_t id)
{
	const struct unbound_span *span = spans_unbound_with(id);

	return span && relaxed_load(span->sampled);
}

/* NULL unless the caller is the one that ends it. */
static struct unbound_span *mark_ended(uint64_t id)
{
	struct unbound_span *span = spans_unbound_with(id);

	return span && atomic_compare_exchange_strong(&spans_entry_at(span->entry)->id, &id,
						      id | SPANS_ENDED)
		       ? span
		       : NULL;
}

static void release(struct unbound_span *span)
{
	/* Pairs with the next taker's exchange. */
	if (span)
		atomic_store_explicit(&span->is_taken, false, memory_order_release);
}

void spans_close_unbound(uint64_t id, const char *name, const char *trace_id)
{
	struct unbound_span *span = mark_ended(id);
	unsigned events = span ? span->sampled : 0;

	if (events) {
		const struct span_entry *begun = spans_entry_at(span->entry);
		uint64_t ended[SPANS_ENTRY_WORDS] = { id }, parent = spans_resolve(span->parent);
		struct span_end end;

		spans_fill(spans_entry_at(ended), begun->start_ns, name ?: begun->text,
			   trace_id ?: begun->text + strlen(begun->text) + 1);
		spans_describe_end(&end, spans_entry_at(ended), spans_slot_with(parent), parent);
		spans_write_end(&end, events);
	}
	release(span);
}

void spans_abandon_unbound(uint64_t id)
{
	release(mark_ended(id));
}
