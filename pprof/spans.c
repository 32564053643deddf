#include "pprof/model.h"

#include "platform/base/array.h"
#include "platform/base/hash.h"
#include "platform/base/text.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
	MAX_TEXT = 1024,
	/* However few spans are kept, this many names are. */
	FEWEST_SUMMARIES = 64,
	PARTS_OF_LIMIT = 8,
};

static bool add_text(struct spans *spans, const char *text, uint32_t *id)
{
	char repaired[3 * MAX_TEXT + 1];
	size_t size = text_repair(repaired, text, strnlen(text, MAX_TEXT));

	repaired[size] = '\0';
	*id = size ? intern_add(&spans->texts, repaired, size + 1) : 0;
	return *id || !size;
}

static uint32_t update_known(struct spans *spans, const struct marked_span *span)
{
	uint32_t number = intern_find(&spans->ids, &span->id, sizeof(span->id));
	struct marked_span *known = number ? &spans->all[number - 1] : NULL;

	if (!known || span->state < known->state)
		return number;
	if (span->state > known->state || span->duration_ns > known->duration_ns)
		known->duration_ns = span->duration_ns;
	known->state = span->state;
	return number;
}

/* A request's route, or its trace, may be known only by its end. */
static void rename_if_ending(struct spans *spans, const struct marked_span *span, const char *name,
			     const char *trace_id)
{
	uint32_t number = span->state == SPAN_ENDED
				  ? intern_find(&spans->ids, &span->id, sizeof(span->id))
				  : 0;
	uint32_t name_text, trace_text;

	if (number && spans_at(spans, number)->state == SPAN_OPEN &&
	    add_text(spans, name, &name_text) && add_text(spans, trace_id, &trace_text)) {
		spans->all[number - 1].name = name_text;
		spans->all[number - 1].trace_id = trace_text;
	}
}

/* One that is seen again with fewer around it has outlived those, and so only overlapped them. */
static void lift(struct spans *spans, uint32_t number, uint32_t parent)
{
	uint32_t above = spans_at(spans, number)->parent;

	while (above > parent)
		above = spans_at(spans, above)->parent;
	if (above == parent)
		spans->all[number - 1].parent = parent;
}

uint32_t spans_add(struct spans *spans, struct marked_span span, const char *name,
		   const char *trace_id)
{
	rename_if_ending(spans, &span, name, trace_id);

	uint32_t number = update_known(spans, &span);

	if (number && span.state != SPAN_SUMMARY)
		lift(spans, number, span.parent);
	if (number || !array_reserve(spans->all, spans->capacity, (size_t)spans->ids.count + 1) ||
	    !add_text(spans, name, &span.name) || !add_text(spans, trace_id, &span.trace_id))
		return number;
	spans->all[spans->ids.count] = span;
	return intern_add(&spans->ids, &span.id, sizeof(span.id));
}

uint32_t spans_add_copy(struct spans *into, const struct spans *from, uint32_t number,
			const uint32_t *numbers)
{
	struct marked_span span = *spans_at(from, number);

	span.parent = span.parent ? numbers[span.parent] : 0;
	return spans_add(into, span, spans_text(from, span.name), spans_text(from, span.trace_id));
}

bool spans_merge(struct spans *into, const struct spans *from, uint32_t *numbers)
{
	for (uint32_t number = from->ids.count; number; number--)
		numbers[spans_at(from, number)->parent] |= numbers[number];
	numbers[0] = 0;
	for (uint32_t number = 1; number <= from->ids.count; number++)
		if (numbers[number] &&
		    !(numbers[number] = spans_add_copy(into, from, number, numbers)))
			return false;
	return true;
}

bool spans_merge_all(struct spans *into, const struct spans *from)
{
	size_t size = ((size_t)from->ids.count + 1) * sizeof(uint32_t);
	uint32_t *numbers = malloc(size);
	bool merged = numbers && spans_merge(into, from, memset(numbers, 1, size));

	free(numbers);
	return merged;
}

void spans_update(struct spans *into, const struct spans *from)
{
	for (uint32_t number = 1; number <= from->ids.count; number++) {
		const struct marked_span *span = spans_at(from, number);

		rename_if_ending(into, span, spans_text(from, span->name),
				 spans_text(from, span->trace_id));

		uint32_t known = update_known(into, span);
		uint32_t parent =
			span->parent ? intern_find(&into->ids, &spans_at(from, span->parent)->id,
						   sizeof(span->id))
				     : 0;

		if (known && span->state != SPAN_SUMMARY && (parent || !span->parent))
			lift(into, known, parent);
	}
}

static int64_t rank_of(const struct marked_span *span, bool may_go_on)
{
	if (span->state == SPAN_SUMMARY)
		return -1;
	return may_go_on && span->state == SPAN_OPEN ? INT64_MAX : span->duration_ns;
}

static int highest_first(const void *left, const void *right)
{
	const int64_t *a = left, *b = right;

	return (*a < *b) - (*a > *b);
}

/* The rank of the last span that is kept, and how many of that rank are. */
struct cutoff {
	int64_t rank;
	size_t ties;
};

static bool find_cutoff(const struct spans *spans, size_t most, bool may_go_on,
			struct cutoff *cutoff)
{
	size_t count = spans->ids.count;
	int64_t *ranks = calloc(count + 1, sizeof(*ranks));

	if (!ranks)
		return false;
	for (size_t i = 0; i < count; i++)
		ranks[i] = rank_of(&spans->all[i], may_go_on);
	qsort(ranks, count, sizeof(*ranks), highest_first);
	most = MIN(most, count);
	*cutoff = (struct cutoff){ .rank = most ? ranks[most - 1] : INT64_MAX };
	while (most && ranks[--most] == cutoff->rank)
		cutoff->ties++;
	free(ranks);
	return true;
}

/* Names and parents may be endless too, so `*room` is how many new summaries there may be. Past
 * that a span counts as its parent. */
static uint32_t add_summary(struct spans *into, const char *name, uint32_t parent,
			    int64_t duration_ns, size_t *room)
{
	struct marked_span summary = {
		.id = hash_bytes(parent ? spans_at(into, parent)->id : 0, name, strlen(name)),
		.duration_ns = duration_ns,
		.parent = parent,
		.state = SPAN_SUMMARY,
	};
	uint32_t known = update_known(into, &summary);

	if (known)
		return known;
	if (*room == 0) {
		summary.id = 0;
		return parent ?: spans_add(into, summary, "[other spans]", "");
	}
	--*room;
	return spans_add(into, summary, name, "");
}

bool spans_summarise(const struct spans *from, size_t most, bool may_go_on, struct spans *into,
		     uint32_t *numbers)
{
	/* How many summaries there may be inside spans that are kept, and how many elsewhere. */
	size_t rooms[2] = { most, MAX(most, FEWEST_SUMMARIES) };
	struct cutoff cutoff;

	if (!find_cutoff(from, most, may_go_on, &cutoff))
		return false;
	numbers[0] = 0;
	for (uint32_t number = 1; number <= from->ids.count; number++) {
		const struct marked_span *span = spans_at(from, number);
		int64_t rank = rank_of(span, may_go_on);
		bool is_tie = rank == cutoff.rank && cutoff.ties;
		uint32_t parent = numbers[span->parent];
		size_t *room = &rooms[!parent || spans_at(into, parent)->state == SPAN_SUMMARY];

		cutoff.ties -= is_tie;
		if (span->state != SPAN_SUMMARY && (rank > cutoff.rank || is_tie))
			numbers[number] = spans_add_copy(into, from, number, numbers);
		else
			numbers[number] = add_summary(into, spans_text(from, span->name), parent,
						      span->duration_ns, room);
		if (!numbers[number])
			return false;
	}
	return true;
}

void spans_replace(struct profile *profile, struct spans *others, const uint32_t *numbers)
{
	struct times *times = &profile->times;

	for (size_t i = 0; i < times->count; i++)
		times->occurrences[i].span = numbers[times->occurrences[i].span];
	spans_clear(&profile->spans);
	profile->spans = *others;
	*others = (struct spans){ 0 };
}

/* The number among `settled` of the span that a stand-in has turned out to be, or zero. */
static uint32_t confirmed(const struct spans *settled, const struct marked_span *doubt)
{
	uint64_t id = ~doubt->id;

	return doubt->state == SPAN_ENDED ? intern_find(&settled->ids, &id, sizeof(id)) : 0;
}

void spans_settle_doubts(struct profile *profile)
{
	struct spans *spans = &profile->spans, settled = { 0 };
	uint32_t doubt = intern_find(&spans->texts, SPANS_DOUBT, sizeof(SPANS_DOUBT));
	uint32_t *numbers = doubt ? calloc((size_t)spans->ids.count + 1, sizeof(*numbers)) : NULL;

	if (!numbers)
		return;
	for (uint32_t number = 1; number <= spans->ids.count; number++)
		numbers[number] = spans_at(spans, number)->name == doubt
					  ? numbers[spans_at(spans, number)->parent]
					  : spans_add_copy(&settled, spans, number, numbers);
	for (uint32_t number = 1; number <= spans->ids.count; number++)
		if (spans_at(spans, number)->name == doubt)
			numbers[number] =
				confirmed(&settled, spans_at(spans, number)) ?: numbers[number];
	spans_replace(profile, &settled, numbers);
	free(numbers);
}

/* Times of different spans cannot be joined, so spans may also be what keeps those large. */
static bool is_crowded(const struct profile *profile)
{
	return profile->limit && profile->spans.ids.count > 2 * FEWEST_SUMMARIES &&
	       (spans_memory(&profile->spans) > profile->limit / PARTS_OF_LIMIT ||
		profile->times.coarsened_to > profile->limit / 2);
}

void spans_tidy(struct profile *profile)
{
	if (!is_crowded(profile))
		return;

	struct spans *spans = &profile->spans, fewer = { 0 };
	struct times *times = &profile->times;
	uint32_t *numbers = calloc((size_t)spans->ids.count + 1, sizeof(*numbers));

	if (numbers && spans_summarise(spans, spans->ids.count / 4, true, &fewer, numbers)) {
		spans_replace(profile, &fewer, numbers);
		times->coarsened_to = MIN(times->coarsened_to, profile->limit / 3);
		profile_comment(profile, "spans", "the quickest were joined to save memory");
	}
	spans_clear(&fewer);
	free(numbers);
}

size_t spans_memory(const struct spans *spans)
{
	return intern_memory(&spans->ids) + intern_memory(&spans->texts) +
	       spans->ids.count * sizeof(*spans->all);
}

void spans_clear(struct spans *spans)
{
	intern_clear(&spans->ids);
	intern_clear(&spans->texts);
	free(spans->all);
	*spans = (struct spans){ 0 };
}
