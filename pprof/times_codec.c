#include "pprof/times_codec.h"

#include <errno.h>
#include <string.h>

#define MILLISECOND_NS 1000000
#define LATEST_MS (INT64_MAX / MILLISECOND_NS - 1)

enum {
	/* Keeps a Sample well inside what a reader takes. */
	MAX_VALUES_IN_MESSAGE = 1 << 17
};

/* The occurrences that share a message. */
struct run {
	const struct times *times;
	const struct occurrence *first, *end;
	int64_t count;
	size_t width;
};

#define run_for_each(each, run)                                                                    \
	for (const struct occurrence *(each) = (run)->first; (each) != (run)->end;                 \
	     (each) = times_at((run)->times, (each)->next))

/* protobuf-c wants an unknown field's length in front of its bytes. */
static struct writer *begin_field(struct writer *out)
{
	writer_put(writer_rewind(out), (uint8_t[VARINT_MAX_BYTES]){ 0 }, VARINT_MAX_BYTES);
	return out;
}

static bool end_field(struct writer *out, uint32_t number, pb_sample *message)
{
	uint8_t length[VARINT_MAX_BYTES];

	if (out->err)
		return false;

	size_t size = out->size - VARINT_MAX_BYTES;
	size_t length_size = (size_t)(varint_put(length, size) - length);

	message->base.unknown_fields[message->base.n_unknown_fields++] =
		(ProtobufCMessageUnknownField){
			.tag = number,
			.wire_type = PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED,
			.len = length_size + size,
			.data = memcpy(out->bytes + VARINT_MAX_BYTES - length_size, length,
				       length_size),
		};
	return true;
}

static bool is_share_of(const int64_t *weight, const int64_t *values, size_t width, int64_t parts,
			int64_t whole)
{
	for (size_t type = 0; type < width; type++)
		if (whole <= 0 || values[type] % whole != 0 ||
		    (__int128_t)(values[type] / whole) * parts != weight[type])
			return false;
	return true;
}

/* The field that says the weights most briefly, or zero if they need none. */
static uint32_t choose_weights_field(const struct run *run, const int64_t *values)
{
	bool are_equal = true, are_counts = true;
	int64_t counted = 0;

	run_for_each(each, run) {
		const int64_t *weight = times_weight(run->times, each);

		are_equal = are_equal && is_share_of(weight, values, run->width, 1, run->count);
		are_counts =
			are_counts && is_share_of(weight, values, run->width, weight[0], values[0]);
		counted += weight[0];
	}
	if (are_equal)
		return 0;
	return are_counts && counted == values[0] ? TIMES_FIELD_COUNTS : TIMES_FIELD_WEIGHTS;
}

static bool put_weights(struct times_encoder *encoder, const struct run *run, pb_sample *message)
{
	uint32_t field = choose_weights_field(run, encoder->values);

	if (!field)
		return true;

	struct writer *out = begin_field(&encoder->weights);

	run_for_each(each, run)
		for (size_t type = 0; type < (field == TIMES_FIELD_COUNTS ? 1 : run->width); type++)
			writer_varint(out, (uint64_t)times_weight(run->times, each)[type]);
	return end_field(out, field, message);
}

static bool put_deltas(struct times_encoder *encoder, const struct run *run, int64_t start_ms,
		       pb_sample *message)
{
	struct writer *out = begin_field(&encoder->deltas);
	int64_t time_ms = start_ms + encoder->previous_ms;

	run_for_each(each, run) {
		writer_varint(out, varint_zigzag(each->time_ms - time_ms));
		time_ms = each->time_ms;
	}
	encoder->previous_ms = run->first->time_ms - start_ms;
	return end_field(out, TIMES_FIELD_DELTAS, message);
}

static bool put_spans(struct times_encoder *encoder, const struct run *run, pb_sample *message)
{
	struct writer *out = begin_field(&encoder->spans);
	int64_t previous = 0;
	bool has_spans = false;

	run_for_each(each, run) {
		writer_varint(out, varint_zigzag(each->span - previous));
		previous = each->span;
		has_spans |= each->span != 0;
	}
	return !has_spans || end_field(out, TIMES_FIELD_SPANS, message);
}

static bool put_holder(struct times_encoder *encoder, struct stack_cursor holder,
		       pb_sample *message)
{
	if (!holder.parent)
		return true;

	struct writer *out = begin_field(&encoder->holder);

	for (uint32_t location; (location = stacks_next(&holder));)
		writer_varint(out, location);
	return end_field(out, TIMES_FIELD_HOLDER, message);
}

static void add_weights(int64_t *values, const struct run *run, int sign)
{
	run_for_each(each, run)
		for (size_t type = 0; type < run->width; type++)
			values[type] += sign * times_weight(run->times, each)[type];
}

bool times_encode(struct times_encoder *encoder, const struct profile *profile, uint32_t sample,
		  const struct occurrence **next, pb_sample *message)
{
	struct run run = { &profile->times, *next, *next, .width = profile->type_count };

	for (; run.end && (size_t)run.count * run.width < MAX_VALUES_IN_MESSAGE; run.count++)
		run.end = times_at(run.times, run.end->next);
	*next = run.end;
	/* The first message also has what has no time. */
	if (run.first == times_first(run.times, sample)) {
		memcpy(encoder->values, profile_values_of(profile, sample),
		       run.width * sizeof(*encoder->values));
		add_weights(encoder->values,
			    &(struct run){ run.times, run.end, .width = run.width }, -1);
	} else {
		memset(encoder->values, 0, sizeof(encoder->values));
		add_weights(encoder->values, &run, 1);
	}
	message->value = encoder->values;
	message->base.unknown_fields = encoder->fields;
	message->base.n_unknown_fields = 0;
	if (!put_holder(encoder, profile_holder_of(profile, sample), message))
		return false;
	return !run.first ||
	       (put_deltas(encoder, &run, profile->info.time_ns / MILLISECOND_NS, message) &&
		put_weights(encoder, &run, message) && put_spans(encoder, &run, message));
}

void times_encoder_clear(struct times_encoder *encoder)
{
	writer_close(&encoder->deltas);
	writer_close(&encoder->weights);
	writer_close(&encoder->spans);
	writer_close(&encoder->holder);
}

struct pb_numbers times_find_field(const pb_sample *message, uint32_t number)
{
	for (unsigned i = 0; i < message->base.n_unknown_fields; i++) {
		const ProtobufCMessageUnknownField *field = &message->base.unknown_fields[i];
		struct pb_numbers numbers = { field->data, field->data + field->len };
		uint64_t length;

		if (field->tag == number &&
		    field->wire_type == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED &&
		    varint_get(&numbers.at, numbers.end, &length))
			return numbers;
	}
	return (struct pb_numbers){ 0 };
}

static int64_t count_numbers(struct pb_numbers numbers)
{
	int64_t count = 0;

	for (; numbers.at < numbers.end; numbers.at++)
		count += *numbers.at < 0x80;
	return count;
}

struct weight_reader {
	const pb_sample *message;
	struct pb_numbers counts, weights;
	int64_t part[PROFILE_MAX_TYPES]; /* of each value, unless there are weights; -1 if corrupt
					  */
	int64_t left[PROFILE_MAX_TYPES];
};

static void open_weights(struct weight_reader *reader, const pb_sample *message,
			 struct pb_numbers deltas)
{
	reader->message = message;
	reader->counts = times_find_field(message, TIMES_FIELD_COUNTS);
	reader->weights = times_find_field(message, TIMES_FIELD_WEIGHTS);

	int64_t whole = reader->counts.at ? message->value[0] : count_numbers(deltas);

	for (size_t type = 0; type < message->n_value; type++) {
		reader->left[type] = message->value[type];
		reader->part[type] =
			whole <= 0 || message->value[type] < 0 ? -1 : message->value[type] / whole;
	}
}

static bool read_weight(struct weight_reader *reader, int64_t *weight)
{
	struct pb_numbers *counts = &reader->counts, *weights = &reader->weights;
	uint64_t parts = 1, number;

	if (counts->at && !varint_get(&counts->at, counts->end, &parts))
		return false;
	for (size_t type = 0; type < reader->message->n_value; type++) {
		if (weights->at
			    ? !varint_get(&weights->at, weights->end, &number)
			    : reader->part[type] < 0 ||
				      __builtin_mul_overflow(reader->part[type], parts, &number))
			return false;
		if (number && (reader->left[type] < 0 || number > (uint64_t)reader->left[type]))
			return false;
		weight[type] = (int64_t)number;
		reader->left[type] -= weight[type];
	}
	return true;
}

static bool read_span(struct pb_numbers *spans, const struct profile *profile, int64_t *span)
{
	uint64_t delta;

	return !spans->at || (varint_get(&spans->at, spans->end, &delta) &&
			      !__builtin_add_overflow(*span, varint_unzigzag(delta), span) &&
			      *span >= 0 && *span <= profile->spans.ids.count);
}

/* Times in a row that the reading has no need to tell apart. */
struct pending {
	bool is_open, is_in_range;
	int64_t time_ms, span;
	int64_t values[PROFILE_MAX_TYPES];
};

static void flush(struct pending *pending, struct profile *profile)
{
	if (pending->is_open)
		times_add_run(profile, profile->last_sample, pending->time_ms,
			      (uint32_t)pending->span, pending->values);
	pending->is_open = false;
}

static void take_time(struct pending *pending, struct profile *profile,
		      const struct reading *reading, int64_t time_ms, int64_t span,
		      const int64_t *weight)
{
	bool is_in_range = time_range_holds(reading->time_range, time_ms);

	span = is_in_range ? span : 0;
	if (pending->is_in_range != is_in_range || pending->span != span)
		flush(pending, profile);
	if (is_in_range && !reading->without_times) {
		times_add_in_span(profile, profile->last_sample, time_ms, (uint32_t)span, weight);
		return;
	}
	if (!pending->is_open)
		*pending = (struct pending){ true, is_in_range, time_ms, span, { 0 } };
	for (size_t type = 0; type < profile->type_count; type++)
		pending->values[type] += weight[type];
}

int times_decode(struct profile *profile, const pb_sample *message, const struct reading *reading,
		 int64_t *previous_ms)
{
	struct pb_numbers deltas = times_find_field(message, TIMES_FIELD_DELTAS), spans = { 0 };
	int64_t start_ms = profile->info.time_ns / MILLISECOND_NS,
		time_ms = start_ms + *previous_ms;
	int64_t weight[PROFILE_MAX_TYPES] = { 0 }, span = 0;
	struct weight_reader reader = { 0 };
	struct pending pending = { 0 };
	uint64_t delta;

	if (reading_needs_spans(reading))
		spans = times_find_field(message, TIMES_FIELD_SPANS);

	bool is_needed = !reading->without_times || reading->time_range || spans.at;

	if (is_needed)
		open_weights(&reader, message, deltas);
	for (bool is_first = true; deltas.at < deltas.end; is_first = false) {
		if (!varint_get(&deltas.at, deltas.end, &delta) ||
		    __builtin_add_overflow(time_ms, varint_unzigzag(delta), &time_ms) ||
		    time_ms < 0 || time_ms > LATEST_MS)
			return -EINVAL;
		if (is_first)
			*previous_ms = time_ms - start_ms;
		if (!is_needed)
			break;
		if (!read_weight(&reader, weight) || !read_span(&spans, profile, &span))
			return -EINVAL;
		take_time(&pending, profile, reading, time_ms, span, weight);
		if (profile->limit && profile->times.coarsened_to > profile->limit / 3 * 2)
			return -EFBIG;
	}
	flush(&pending, profile);
	return 0;
}
