#include "consumer/descendant.h"

#include "consumer/consumer.h"
#include "consumer/track.h"
#include "platform/base/array.h"
#include "platform/os/clock.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

/* Far more than a row can really hold, and far from overflowing a sum. */
#define MOST_AMOUNT (UINT64_C(1) << 46)

enum {
	MOST_LEVELS = 1 << 17,
	/* A row from further off is taken to be of this moment. */
	OLDEST_MS = 3600 * 1000,
	NEWEST_MS = 1000,
	EMPTY_DICTIONARY_BYTES = 64 << 10,
};

static uint32_t add_labels(struct descendant *descendant, struct entry_parts parts)
{
	struct writer *all = writer_rewind(&descendant->consumer->texts);

	writer_put(all, descendant->labels.bytes, descendant->labels.size);
	writer_put(all, parts.data, parts.size);
	parts.data = all->bytes;
	parts.size = all->size;
	return all->err ? 0 : dictionary_add(descendant->consumer->naming.dictionary, parts);
}

static uint32_t copy_entry(const struct entry *entry, const uint32_t *refs, void *context)
{
	struct descendant *descendant = context;
	struct dictionary *dictionary = descendant->consumer->naming.dictionary;

	/* One row may lead to a whole dictionary, and ours is renewed only between rows. */
	if (dictionary->bytes > DICTIONARY_LIMIT_BYTES / 8 * 9)
		return 0;

	struct entry_parts parts = { entry->kind, refs, entry->ref_count, entry_data(entry),
				     entry->size };

	return entry->kind == ENTRY_LABELS ? add_labels(descendant, parts)
					   : dictionary_add(dictionary, parts);
}

static void append(struct descendant *descendant, struct row row)
{
	struct consumer *consumer = descendant->consumer;
	uint32_t *ids[] = { &row.stack, &row.labels, &row.span };
	uint64_t now_ms = clock_ns(CLOCK_REALTIME) / MILLISECOND;

	if (descendant->generation != consumer->naming.dictionary->generation)
		translation_clear(&descendant->ids);
	descendant->generation = consumer->naming.dictionary->generation;
	for (size_t i = 0; i < ARRAY_COUNT(ids); i++)
		if (*ids[i])
			*ids[i] = translation_of(&descendant->ids, descendant->decoder.dictionary,
						 *ids[i], copy_entry, descendant);
	if (row.time_ms + OLDEST_MS < now_ms || row.time_ms > now_ms + NEWEST_MS)
		row.time_ms = now_ms;
	row.amount = MIN(row.amount, MOST_AMOUNT);
	row.is_foreign = true;
	if (row_kind_has_stack(row.kind)) {
		row.stack = row.stack ?: naming_marked_stack(&consumer->naming, "[lost]");
		row.labels = row.labels
				     ?: add_labels(descendant,
						   (struct entry_parts){ .kind = ENTRY_LABELS });
	}
	if (row.stack || !row_kind_has_stack(row.kind))
		sample_log_append(&consumer->log, &row);
}

static void forget_levels(struct descendant *descendant, enum event event)
{
	size_t kept = 0;

	for (size_t i = 0; i < descendant->level_count; i++)
		if (descendant->levels[i].event != event)
			descendant->levels[kept++] = descendant->levels[i];
	descendant->level_count = kept;
}

static void check_generation(struct descendant *descendant)
{
	const struct dictionary *theirs = descendant->decoder.dictionary;

	if (!theirs || theirs->generation == descendant->level_generation)
		return;
	descendant->level_generation = theirs->generation;
	descendant->level_count = 0;
}

static void take_row(void *context, const struct row *row)
{
	struct descendant *descendant = context;
	struct consumer *consumer = descendant->consumer;

	if (!consumer->tracks[row->event].period)
		return;
	check_generation(descendant);
	if (row->kind == ROW_CHECKPOINT) {
		forget_levels(descendant, row->event);
	} else if (row->kind != ROW_LEVEL) {
		generation_check(consumer, 0);
		append(descendant, *row);
	} else if (event_table[row->event].types[EVENT_MAX_TYPES - 1].name &&
		   descendant->level_count < MOST_LEVELS &&
		   array_reserve(descendant->levels, descendant->level_capacity,
				 descendant->level_count + 1)) {
		descendant->levels[descendant->level_count++] = *row;
	}
}

void descendant_begin(struct descendant *descendant, struct consumer *consumer, int pid,
		      const char *name)
{
	char text[16];

	*descendant =
		(struct descendant){ consumer, consumer->descendants, &consumer->descendants,
				     .decoder = { .take_row = take_row, .context = descendant } };
	if (descendant->next)
		descendant->next->link = &descendant->next;
	consumer->descendants = descendant;
	snprintf(text, sizeof(text), "%s", name);
	track_comment(&descendant->labels, LABEL_PROCESS, text);
	snprintf(text, sizeof(text), "%d", pid);
	track_comment(&descendant->labels, LABEL_PID, text);
}

void descendant_end(struct descendant *descendant)
{
	if (!descendant->consumer)
		return;
	*descendant->link = descendant->next;
	if (descendant->next)
		descendant->next->link = descendant->link;
	writer_close(&descendant->labels);
	batch_decoder_clear(&descendant->decoder);
	translation_clear(&descendant->ids);
	free(descendant->levels);
}

int descendant_read(struct descendant *descendant, const void *batch, size_t size,
		    struct error *error)
{
	return batch_decode(&descendant->decoder, batch, size, error);
}

void descendant_lose(struct descendant *descendant, enum event event, uint64_t count,
		     uint64_t amount)
{
	take_row(descendant, &(struct row){ .event = event,
					    .count = (uint32_t)MIN(count, UINT32_MAX),
					    .amount = amount });
}

size_t descendant_bytes(const struct descendant *descendant)
{
	const struct dictionary *theirs = descendant->decoder.dictionary;

	return (theirs ? EMPTY_DICTIONARY_BYTES + theirs->bytes : 0) +
	       descendant->level_capacity * sizeof(struct row);
}

void descendants_add_levels(struct consumer *consumer, enum event event)
{
	for (struct descendant *each = consumer->descendants; each; each = each->next) {
		check_generation(each);
		for (size_t i = 0; i < each->level_count; i++)
			if (each->levels[i].event == event)
				append(each, each->levels[i]);
	}
}
