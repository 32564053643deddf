#include "consumer/log/batch.h"

#include "consumer/log/batch_format.h"
#include "pprof/codec.h"
#include "pprof/model.h"

#include <errno.h>

/* A writer passes its own limit by one sample's entries at most. */
#define MAX_DICTIONARY_BYTES (DICTIONARY_LIMIT_BYTES / 4 * 5)

/* What each kind of entry refers to, and the bytes before its texts. */
static const struct shape {
	enum entry_kind first, others;
	size_t fixed, per_other;
} shapes[ENTRY_KINDS] = {
	[ENTRY_FUNCTION] = { .fixed = 1 },
	[ENTRY_MAPPING] = { .fixed = sizeof(struct mapping_fields) },
	[ENTRY_FRAME] = { ENTRY_MAPPING, ENTRY_FUNCTION, sizeof(struct frame_fields),
			  sizeof(int32_t) },
	[ENTRY_STACK] = { ENTRY_STACK, ENTRY_FRAME, .fixed = sizeof(uint32_t) },
	[ENTRY_LABELS] = { .first = ENTRY_STACK },
	[ENTRY_SPAN] = { ENTRY_SPAN, .fixed = sizeof(struct span_fields) },
	[ENTRY_HEADER] = { .first = ENTRY_MAPPING },
};

struct reader {
	struct batch_decoder *decoder;
	const uint8_t *at, *end;
	int64_t previous_ms;
};

static bool read_numbers(struct reader *reader, uint64_t *numbers, size_t count)
{
	size_t read = 0;

	while (read < count && varint_get(&reader->at, reader->end, &numbers[read]))
		read++;
	return read == count;
}

static bool is_none_or(const struct dictionary *dictionary, uint64_t id, enum entry_kind kind)
{
	return !id || (id <= dictionary->count && dictionary_at(dictionary, id)->kind == kind);
}

static bool has_sound_fields(const struct dictionary *dictionary, const struct entry_parts *parts)
{
	uint32_t depth, callers = 0;

	switch (parts->kind) {
	case ENTRY_FRAME:
		return ((const struct frame_fields *)parts->data)->kind < FRAME_KINDS;
	case ENTRY_SPAN:
		return ((const struct span_fields *)parts->data)->start_ns >= 0;
	case ENTRY_STACK:
		memcpy(&depth, parts->data, sizeof(depth));
		if (parts->refs[0])
			callers = *(const uint32_t *)entry_data(
				dictionary_at(dictionary, parts->refs[0]));
		return parts->ref_count <= 1 + STACKS_SEGMENT_FRAMES && depth <= READ_MAX_DEPTH &&
		       depth == callers + parts->ref_count - 1;
	default:
		return true;
	}
}

static bool fits_references(enum entry_kind kind, uint64_t count)
{
	if (shapes[kind].others)
		return count >= 2 && count <= ENTRY_MAX_REFS;
	return kind == ENTRY_LABELS ? count <= 1 : count == (shapes[kind].first != 0);
}

static int read_entry(struct reader *reader, enum entry_kind kind)
{
	struct dictionary *dictionary = reader->decoder->dictionary;
	const struct shape *shape = &shapes[kind];
	uint32_t refs[ENTRY_MAX_REFS] = { 0 };
	uint64_t count, size, id;

	if (!read_numbers(reader, &count, 1) || !read_numbers(reader, &size, 1) ||
	    size > ENTRY_MAX_SIZE || !fits_references(kind, count))
		return -EINVAL;
	for (size_t i = 0; i < count; i++) {
		if (!read_numbers(reader, &id, 1) || (i > 0 && !id) ||
		    !is_none_or(dictionary, id, i ? shape->others : shape->first))
			return -EINVAL;
		refs[i] = (uint32_t)id;
	}

	struct entry_parts parts = { kind, refs, count, reader->at, size };
	size_t fixed = shape->fixed + (shape->others ? (count - 1) * shape->per_other : 0);

	if (size > (size_t)(reader->end - reader->at) || size < fixed ||
	    (size > fixed && reader->at[size - 1]) || !has_sound_fields(dictionary, &parts) ||
	    dictionary->bytes > MAX_DICTIONARY_BYTES)
		return -EINVAL;
	reader->at += size;
	return dictionary_append(dictionary, parts) ? 0 : -ENOMEM;
}

static int read_row(struct reader *reader, enum row_kind kind)
{
	const struct dictionary *dictionary = reader->decoder->dictionary;
	uint64_t fields[BATCH_ROW_FIELDS];

	if (!read_numbers(reader, fields, BATCH_ROW_FIELDS) ||
	    __builtin_add_overflow(reader->previous_ms, varint_unzigzag(fields[BATCH_TIME]),
				   &reader->previous_ms) ||
	    (uint64_t)reader->previous_ms >> ROW_TIME_BITS ||
	    fields[BATCH_LENGTH] > ROW_MAX_LENGTH_MS ||
	    (int64_t)fields[BATCH_LENGTH] > reader->previous_ms ||
	    fields[BATCH_EVENT] >= EVENT_COUNT || fields[BATCH_COUNT] > UINT32_MAX ||
	    fields[BATCH_AMOUNT] > INT64_MAX ||
	    (!fields[BATCH_STACK] && row_kind_has_stack(kind)) ||
	    !is_none_or(dictionary, fields[BATCH_STACK],
			kind == ROW_CHECKPOINT ? ENTRY_HEADER : ENTRY_STACK) ||
	    !is_none_or(dictionary, fields[BATCH_LABELS], ENTRY_LABELS) ||
	    !is_none_or(dictionary, fields[BATCH_SPAN], ENTRY_SPAN))
		return -EINVAL;

	struct batch_decoder *decoder = reader->decoder;
	struct row row = { reader->previous_ms,
			   fields[BATCH_LENGTH],
			   fields[BATCH_EVENT],
			   kind,
			   .amount = fields[BATCH_AMOUNT],
			   fields[BATCH_COUNT],
			   fields[BATCH_STACK],
			   fields[BATCH_LABELS],
			   fields[BATCH_SPAN] };

	if (decoder->take_row)
		decoder->take_row(decoder->context, &row);
	else
		builder_add(&decoder->builder, dictionary, &row);
	return reader->decoder->builder.err;
}

static int renew_dictionary(struct batch_decoder *decoder)
{
	struct dictionary *old = decoder->dictionary;
	struct dictionary *fresh = dictionary_new(old ? old->generation + 1 : 1);

	if (!fresh)
		return -ENOMEM;
	dictionary_free(old);
	decoder->dictionary = fresh;
	return 0;
}

static int read_item(struct reader *reader)
{
	uint64_t tag;

	if (!read_numbers(reader, &tag, 1))
		return -EINVAL;
	if (tag == BATCH_NEW_DICTIONARY)
		return renew_dictionary(reader->decoder);
	if (tag < ENTRY_KINDS)
		return read_entry(reader, tag);
	return tag - BATCH_FIRST_ROW < ROW_KINDS ? read_row(reader, tag - BATCH_FIRST_ROW)
						 : -EINVAL;
}

int batch_decode(struct batch_decoder *decoder, const void *bytes, size_t size, struct error *error)
{
	struct reader reader = { decoder, bytes, .end = (const uint8_t *)bytes + size };
	uint64_t head[3] = { 0 };
	int err = read_numbers(&reader, head, 3) && (head[1] | head[2]) <= INT64_MAX ? 0 : -EINVAL;

	if (!err && !decoder->dictionary)
		err = renew_dictionary(decoder);
	decoder->builder.keeps_times = head[0];
	while (!err && reader.at < reader.end)
		err = read_item(&reader);
	if (err == -EINVAL)
		return error_set(error, EINVAL, "a batch of samples is damaged at its byte %zu",
				 (size_t)(reader.at - (const uint8_t *)bytes));
	if (err)
		return profile_explain(err, error);
	bundle_cover(&decoder->builder.bundle,
		     &(struct profile_info){ .time_ns = (int64_t)head[1],
					     .duration_ns = (int64_t)head[2] });
	return 0;
}

void batch_decoder_clear(struct batch_decoder *decoder)
{
	builder_clear(&decoder->builder);
	dictionary_free(decoder->dictionary);
	decoder->dictionary = NULL;
}
