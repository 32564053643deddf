#include "consumer/log/batch.h"

#include "consumer/log/batch_format.h"

#include <errno.h>

/* Room for so many numbers, or NULL. */
static uint8_t *reserve(struct writer *out, size_t numbers)
{
	size_t size = numbers * VARINT_MAX_BYTES;

	return size <= out->capacity - out->size || writer_make_room(out, size)
		       ? (uint8_t *)out->bytes + out->size
		       : NULL;
}

static void put_numbers(struct writer *out, const uint64_t *numbers, size_t count)
{
	uint8_t *at = reserve(out, count);

	for (size_t i = 0; at && i < count; i++)
		at = varint_put(at, numbers[i]);
	if (at)
		out->size = (size_t)(at - (uint8_t *)out->bytes);
}

void batch_begin(struct batch_encoder *encoder, const struct profile_info *covered,
		 bool keeps_times)
{
	put_numbers(writer_rewind(&encoder->out),
		    (uint64_t[]){ keeps_times, covered->time_ns, covered->duration_ns }, 3);
	encoder->has_rows = false;
	encoder->previous_ms = 0;
}

static uint32_t put_entry(const struct entry *entry, const uint32_t *refs, void *context)
{
	struct batch_encoder *encoder = context;
	uint64_t numbers[3 + ENTRY_MAX_REFS];

	numbers[0] = entry->kind;
	numbers[1] = entry->ref_count;
	numbers[2] = entry->size;
	for (size_t i = 0; i < entry->ref_count; i++)
		numbers[3 + i] = refs[i];
	put_numbers(&encoder->out, numbers, 3 + entry->ref_count);
	writer_put(&encoder->out, entry_data(entry), entry->size);
	return ++encoder->entries;
}

void batch_add(struct batch_encoder *encoder, const struct dictionary *dictionary,
	       const struct row *row)
{
	struct translation *sent = &encoder->sent;
	uint64_t numbers[1 + BATCH_ROW_FIELDS] = {
		BATCH_FIRST_ROW + row->kind,
		[1 + BATCH_EVENT] = row->event,
		[1 + BATCH_TIME] = varint_zigzag((int64_t)row->time_ms - encoder->previous_ms),
		[1 + BATCH_LENGTH] = row->length_ms,
		[1 + BATCH_COUNT] = row->count,
		[1 + BATCH_AMOUNT] = row->amount,
	};

	if (sent->generation != dictionary->generation && encoder->entries) {
		writer_varint(&encoder->out, BATCH_NEW_DICTIONARY);
		encoder->entries = 0;
	}
	numbers[1 + BATCH_STACK] = translation_of(sent, dictionary, row->stack, put_entry, encoder);
	numbers[1 + BATCH_LABELS] =
		translation_of(sent, dictionary, row->labels, put_entry, encoder);
	numbers[1 + BATCH_SPAN] = translation_of(sent, dictionary, row->span, put_entry, encoder);
	put_numbers(&encoder->out, numbers, 1 + BATCH_ROW_FIELDS);
	encoder->previous_ms = (int64_t)row->time_ms;
	encoder->has_rows = true;
	sent->has_failed |= encoder->out.err != 0;
	if (sent->has_failed)
		encoder->out.err = -ENOMEM;
}

void batch_encoder_clear(struct batch_encoder *encoder)
{
	writer_close(&encoder->out);
	translation_clear(&encoder->sent);
	*encoder = (struct batch_encoder){ 0 };
}
