/* Reads pprof. The fields of the outer message may come in any order and refer to each other, so
 * it is scanned once for each level of reference, and its items are unpacked one at a time. */
#include "pprof/codec.h"

#include "platform/base/array.h"
#include "platform/base/map.h"
#include "pprof/gzip.h"
#include "pprof/messages.h"
#include "pprof/model.h"
#include "pprof/pauses_codec.h"
#include "pprof/spans_codec.h"
#include "pprof/times_codec.h"

#include <errno.h>
#include <inttypes.h>
#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

enum wire_type {
	WIRE_VARINT = 0,
	WIRE_64_BITS = 1,
	WIRE_BYTES = 2,
	WIRE_32_BITS = 5,
};

enum {
	PASSES = 4,
	MAX_ITEM_BYTES = 4 << 20,
	MALLOC_OVERHEAD = 32,
	UNPACKING_ROOM = 4096,
};

struct field {
	uint64_t number, wire_type;
	uint64_t value; /* a varint, or the size of the bytes */
	const uint8_t *bytes;
};

struct reader {
	const struct reading *reading;
	struct profile *profile;
	struct error *error;
	int err; /* the first failure; later steps then do nothing that lasts */
	/* From the file's ids to ours. */
	uint32_t *strings;
	size_t string_count, string_capacity;
	struct map mappings, functions, locations;
	uint32_t default_type;
	uint64_t frames;
	int64_t previous_ms;

	uint32_t *stack;
	uint64_t *holder;
	struct profile_line *lines;
	size_t stack_capacity, holder_capacity, line_capacity;
};

#define fail(reader, code, ...)                                                                    \
	((reader)->err = (reader)->err ?: error_set((reader)->error, code, __VA_ARGS__))

static void fail_for_limit(struct reader *reader, const char *what)
{
	fail(reader, EFBIG, "%s would pass the memory limit of %zu KiB", what,
	     reader->reading->limit >> 10);
}

static bool succeeded(struct reader *reader, bool allocated)
{
	if (!allocated)
		fail(reader, ENOMEM, "out of memory");
	return !reader->err;
}

static uint32_t string_at(struct reader *reader, int64_t index)
{
	if ((uint64_t)index < reader->string_count)
		return reader->strings[index];
	fail(reader, EINVAL, "truncated or corrupt: string %" PRId64 " is missing", index);
	return 0;
}

static void define(struct reader *reader, struct map *ids, uint64_t id, uint32_t ours)
{
	if (!id || map_get(ids, id))
		fail(reader, EINVAL, "corrupt: the id %" PRIu64 " is zero or used twice", id);
	else
		succeeded(reader, ours && map_put(ids, id, (void *)(uintptr_t)ours));
}

static uint32_t resolve(struct reader *reader, const struct map *ids, uint64_t id, const char *what)
{
	uint32_t ours = (uint32_t)(uintptr_t)map_get(ids, id);

	if (!ours)
		fail(reader, EINVAL, "truncated or corrupt: %s %" PRIu64 " is missing", what, id);
	return ours;
}

static void read_string(struct reader *reader, const void *item)
{
	const struct field *field = item;

	if (field->value > READ_MAX_NAME)
		fail(reader, EFBIG, "a string is longer than the limit of %d bytes", READ_MAX_NAME);
	if (field->value && !reader->string_count)
		fail(reader, EINVAL, "corrupt: the first string is not empty");
	if (succeeded(reader, array_reserve(reader->strings, reader->string_capacity,
					    reader->string_count + 1)))
		reader->strings[reader->string_count++] = profile_string_of_size(
			reader->profile, (const char *)field->bytes, field->value);
}

static struct profile_type type_from(struct reader *reader, const pb_value_type *type)
{
	return (struct profile_type){ string_at(reader, type->type),
				      string_at(reader, type->unit) };
}

static void read_sample_type(struct reader *reader, const void *item)
{
	struct profile *profile = reader->profile;

	if (profile->type_count == PROFILE_MAX_TYPES)
		fail(reader, EFBIG, "more sample types than the limit of %d", PROFILE_MAX_TYPES);
	else
		profile->types[profile->type_count++] = type_from(reader, item);
}

static void read_period_type(struct reader *reader, const void *item)
{
	reader->profile->period_type = type_from(reader, item);
}

static void add_comment(struct reader *reader, uint64_t index)
{
	struct profile *profile = reader->profile;

	if (profile->comment_count < PROFILE_MAX_COMMENTS)
		profile->comments[profile->comment_count++] = string_at(reader, (int64_t)index);
}

static void read_comments(struct reader *reader, const void *item)
{
	const struct field *field = item;
	const uint8_t *at = field->bytes;
	uint64_t index;

	if (field->wire_type == WIRE_VARINT)
		add_comment(reader, field->value);
	else
		while (varint_get(&at, field->bytes + field->value, &index))
			add_comment(reader, index);
}

static void read_number(struct reader *reader, const void *item)
{
	const struct field *field = item;
	struct profile_info *info = &reader->profile->info;
	int64_t value = field->value > INT64_MAX ? 0 : (int64_t)field->value;

	if (field->number == FIELD_TIME && info->time_ns)
		fail(reader, EINVAL,
		     "several profiles are joined in it; give them as separate files");
	else if (field->number == FIELD_TIME)
		info->time_ns = value;
	else if (field->number == FIELD_DURATION)
		info->duration_ns = value;
	else if (field->number == FIELD_PERIOD)
		info->period = value;
	else
		reader->default_type = string_at(reader, value);
}

static void read_mapping(struct reader *reader, const void *item)
{
	const pb_mapping *from = item;
	struct profile_mapping mapping = { from->memory_start, from->memory_limit,
					   from->file_offset, string_at(reader, from->filename),
					   string_at(reader, from->build_id) };

	define(reader, &reader->mappings, from->id, profile_mapping(reader->profile, &mapping));
}

static void read_function(struct reader *reader, const void *item)
{
	const pb_function *from = item;
	struct profile_function function = { string_at(reader, from->name),
					     string_at(reader, from->system_name),
					     string_at(reader, from->filename),
					     (int32_t)from->start_line };

	define(reader, &reader->functions, from->id,
	       profile_function_from(reader->profile, &function));
}

static void read_location(struct reader *reader, const void *item)
{
	const pb_location *from = item;
	/* Some producers name a mapping that they leave out, and pprof accepts that. */
	uint32_t mapping = (uint32_t)(uintptr_t)map_get(&reader->mappings, from->mapping_id);

	if (!succeeded(reader, array_reserve(reader->lines, reader->line_capacity, from->n_line)))
		return;
	for (size_t i = 0; i < from->n_line; i++) {
		uint64_t function = from->line[i]->function_id;

		reader->lines[i].line = (int32_t)from->line[i]->line;
		reader->lines[i].function =
			function ? resolve(reader, &reader->functions, function, "function")
				 : profile_function(reader->profile, "", "", "");
	}
	define(reader, &reader->locations, from->id,
	       profile_location(reader->profile, mapping, from->address, reader->lines,
				from->n_line));
}

static struct profile_label label_from(struct reader *reader, const pb_label *from)
{
	struct profile_label label = { string_at(reader, from->key), string_at(reader, from->str) };
	const char *unit = profile_text(reader->profile, string_at(reader, from->num_unit));
	char number[96];

	if (!from->str && (from->num || from->num_unit)) {
		snprintf(number, sizeof(number), "%" PRId64 "%s%.64s", from->num, *unit ? " " : "",
			 unit);
		label.value = profile_string(reader->profile, number) | PROFILE_LABEL_NUMBER;
	}
	return label;
}

/* Returns its id. */
static uint32_t read_stack(struct reader *reader, const uint64_t *locations, size_t count)
{
	uint64_t depth = 0;

	if (!succeeded(reader, array_reserve(reader->stack, reader->stack_capacity, count)))
		return 0;
	for (size_t i = 0; i < count; i++) {
		uint32_t id = resolve(reader, &reader->locations, locations[i], "location");

		if (!id)
			return 0;
		depth += profile_location_at(reader->profile, id)->line_count ?: 1;
		reader->stack[i] = id;
	}
	reader->frames += depth;
	if (depth > READ_MAX_DEPTH)
		fail(reader, EFBIG, "a stack is deeper than the limit of %d frames",
		     READ_MAX_DEPTH);
	if (reader->frames > READ_MAX_FRAMES)
		fail(reader, EFBIG, "more frames than the limit of %d", READ_MAX_FRAMES);
	return reader->err ? 0 : profile_add_stack(reader->profile, 0, reader->stack, count, count);
}

static uint32_t read_holder(struct reader *reader, const pb_sample *from)
{
	struct pb_numbers numbers = times_find_field(from, TIMES_FIELD_HOLDER);
	size_t count = 0;

	while (numbers.at < numbers.end &&
	       succeeded(reader, array_reserve(reader->holder, reader->holder_capacity, count + 1)))
		if (!varint_get(&numbers.at, numbers.end, &reader->holder[count++]))
			fail(reader, EINVAL, "corrupt: the stack of a lock's holder is cut short");
	return count ? read_stack(reader, reader->holder, count) : 0;
}

static void read_sample(struct reader *reader, const void *item)
{
	const pb_sample *from = item;
	struct profile_label labels[READ_MAX_LABELS];

	if (from->n_value != reader->profile->type_count || !from->n_value)
		fail(reader, EINVAL, "truncated or corrupt: a sample has %zu values for %zu types",
		     from->n_value, reader->profile->type_count);
	if (from->n_label > READ_MAX_LABELS)
		fail(reader, EFBIG, "a sample has more labels than the limit of %d",
		     READ_MAX_LABELS);
	if (reader->err)
		return;
	for (size_t i = 0; i < from->n_label; i++)
		labels[i] = label_from(reader, from->label[i]);

	struct profile_sample key = { .label_set = profile_add_labels(reader->profile, labels,
								      from->n_label) };

	key.holder = read_holder(reader, from);
	key.stack = read_stack(reader, from->location_id, from->n_location_id);
	if (reader->err)
		return;
	reader->err = profile_add_sample(reader->profile, key, from->value);
	if (reader->err)
		profile_explain(reader->err, reader->error);
	if (reader->err || !reader->profile->times.resolution_ms)
		return;

	int err = times_decode(reader->profile, from, reader->reading, &reader->previous_ms);

	if (err == -EFBIG)
		fail_for_limit(reader, "its times");
	else if (err)
		fail(reader, EINVAL, "corrupt: a sample's times do not fit its values");
}

static void read_span(struct reader *reader, const void *item)
{
	int err = spans_decode(reader->profile, item);

	if (succeeded(reader, err != -ENOMEM) && err)
		fail(reader, EINVAL,
		     "corrupt: a span has an id, a time or a parent that cannot be");
}

static void read_pause(struct reader *reader, const void *item)
{
	int err = pauses_decode(reader->profile, item);

	if (succeeded(reader, err != -ENOMEM) && err)
		fail(reader, EINVAL, "corrupt: a pause has a figure that cannot be");
}

#define BYTES (1U << WIRE_BYTES)
#define VARINT (1U << WIRE_VARINT)

static const struct handler {
	int pass;
	unsigned wire_types;
	/* Gets the unpacked message, or the struct field if there is no descriptor. */
	void (*read)(struct reader *reader, const void *item);
	const ProtobufCMessageDescriptor *descriptor;
} handlers[FIELD_COUNT] = {
	[FIELD_STRING] = { 1, BYTES, read_string, NULL },
	[FIELD_SAMPLE_TYPE] = { 2, BYTES, read_sample_type, PB_DESCRIPTOR(value_type) },
	[FIELD_PERIOD_TYPE] = { 2, BYTES, read_period_type, PB_DESCRIPTOR(value_type) },
	[FIELD_TIME] = { 2, VARINT, read_number, NULL },
	[FIELD_DURATION] = { 2, VARINT, read_number, NULL },
	[FIELD_PERIOD] = { 2, VARINT, read_number, NULL },
	[FIELD_DEFAULT_TYPE] = { 2, VARINT, read_number, NULL },
	[FIELD_COMMENT] = { 2, BYTES | VARINT, read_comments, NULL },
	[FIELD_MAPPING] = { 2, BYTES, read_mapping, PB_DESCRIPTOR(mapping) },
	[FIELD_FUNCTION] = { 2, BYTES, read_function, PB_DESCRIPTOR(function) },
	[FIELD_LOCATION] = { 3, BYTES, read_location, PB_DESCRIPTOR(location) },
	[FIELD_SAMPLE] = { 4, BYTES, read_sample, PB_DESCRIPTOR(sample) },
};

static const struct handler *handler_for(const struct field *field, const struct reading *reading)
{
	static const struct handler span_handler = { 3, BYTES, read_span,
						     &sigwalk__span__descriptor };
	static const struct handler pause_handler = { 3, BYTES, read_pause,
						      &sigwalk__pause__descriptor };

	if ((field->number == SPANS_FIELD || field->number == PAUSES_FIELD) &&
	    field->wire_type == WIRE_BYTES && reading_needs_spans(reading))
		return field->number == SPANS_FIELD ? &span_handler : &pause_handler;
	return &handlers[field->number < FIELD_COUNT ? field->number : 0];
}

static bool next_field(const uint8_t **at, const uint8_t *end, struct field *field)
{
	uint64_t tag;

	if (!varint_get(at, end, &tag) || tag >> 3 == 0)
		return false;
	*field = (struct field){ .number = tag >> 3, .wire_type = tag & 7 };
	if (field->wire_type == WIRE_VARINT)
		return varint_get(at, end, &field->value);
	if (field->wire_type == WIRE_64_BITS || field->wire_type == WIRE_32_BITS)
		field->value = field->wire_type == WIRE_64_BITS ? 8 : 4;
	else if (field->wire_type != WIRE_BYTES || !varint_get(at, end, &field->value))
		return false;
	if (field->value > (size_t)(end - *at))
		return false;
	field->bytes = *at;
	*at += field->value;
	return true;
}

/* Two bytes of a message can unpack to a hundred, so unpacking has a budget. Most messages fit the
 * room here, which spares them the heap. */
struct unpacking {
	size_t budget, used;
	alignas(max_align_t) char room[UNPACKING_ROOM];
};

static void *allocate(void *context, size_t size)
{
	struct unpacking *unpacking = context;
	size_t start = unpacking->used;

	unpacking->budget -= MIN(unpacking->budget, size + MALLOC_OVERHEAD);
	if (!unpacking->budget)
		return NULL;
	if (size >= UNPACKING_ROOM - start)
		return malloc(size);
	unpacking->used += roundup(size, alignof(max_align_t));
	return unpacking->room + start;
}

static void release(void *context, void *block)
{
	struct unpacking *unpacking = context;

	if ((uintptr_t)block - (uintptr_t)unpacking->room >= UNPACKING_ROOM)
		free(block);
}

/* Samples can give way at the limit. The names and spans that they refer to cannot. */
static void check_memory(struct reader *reader)
{
	size_t limit = reader->reading->limit, used = profile_memory(reader->profile);
	size_t ids =
		reader->mappings.capacity + reader->functions.capacity + reader->locations.capacity;
	size_t tables =
		ids * sizeof(struct map_entry) + reader->string_count * sizeof(*reader->strings);

	if (MAX(used, tables) >= limit)
		fail_for_limit(reader, "its names and spans");
}

static void read_message(struct reader *reader, const struct handler *handler,
			 const struct field *field)
{
	const char *name = handler->descriptor->short_name;

	if (field->value > MAX_ITEM_BYTES) {
		fail(reader, EFBIG, "a %s is larger than the limit of %d MiB", name,
		     MAX_ITEM_BYTES >> 20);
		return;
	}

	struct unpacking unpacking;

	unpacking.budget = reader->reading->limit / 2 ?: SIZE_MAX;
	unpacking.used = 0;

	ProtobufCAllocator allocator = { allocate, release, &unpacking };
	ProtobufCMessage *message = protobuf_c_message_unpack(handler->descriptor, &allocator,
							      field->value, field->bytes);

	if (!unpacking.budget)
		fail_for_limit(reader, "one of its messages");
	if (!message) {
		fail(reader, EINVAL, "corrupt: a %s cannot be decoded", name);
		return;
	}
	handler->read(reader, message);
	protobuf_c_message_free_unpacked(message, &allocator);
}

static void scan(struct reader *reader, const uint8_t *bytes, size_t size, int pass)
{
	struct field field;

	for (const uint8_t *at = bytes; !reader->err && at < bytes + size;) {
		size_t offset = (size_t)(at - bytes);
		bool whole = next_field(&at, bytes + size, &field);
		const struct handler *handler =
			whole ? handler_for(&field, reader->reading) : handlers;

		/* After the comments, one of which it may replace. */
		if (whole && pass == 3 && field.number == TIMES_FIELD_RESOLUTION &&
		    field.wire_type == WIRE_VARINT && field.value <= UINT32_MAX &&
		    (reading_needs_spans(reader->reading) || reader->reading->time_range))
			times_set_resolution(reader->profile, (uint32_t)field.value);
		if (whole && !handler->read)
			continue;
		if (!whole || !(handler->wire_types & 1U << field.wire_type))
			fail(reader, EINVAL, "truncated or corrupt at byte %zu", offset);
		else if (handler->pass == pass && handler->descriptor)
			read_message(reader, handler, &field);
		else if (handler->pass == pass)
			handler->read(reader, &field);
		if (reader->reading->limit && pass < PASSES)
			check_memory(reader);
	}
}

static void choose_main_type(struct reader *reader)
{
	struct profile *profile = reader->profile;

	if (!profile->type_count)
		fail(reader, EINVAL, "truncated, or not a profile: it has no sample types");
	profile->main_type = profile->type_count - 1;
	for (size_t type = 0; reader->default_type && type < profile->type_count; type++)
		if (profile->types[type].name == reader->default_type)
			profile->main_type = type;
}

static int read_plain(const void *bytes, size_t size, const struct reading *reading,
		      struct profile **profile, struct error *error)
{
	struct reader reader = { .reading = reading, .profile = profile_new(), .error = error };

	if (!reader.profile)
		return profile_explain(-ENOMEM, error);
	for (int pass = 1; pass < PASSES; pass++)
		scan(&reader, bytes, size, pass);
	profile_set_limit(reader.profile, reading->limit);
	scan(&reader, bytes, size, PASSES);
	spans_tidy(reader.profile);
	choose_main_type(&reader);
	if (succeeded(&reader, !reader.profile->out_of_memory))
		*profile = reader.profile;
	else
		profile_free(reader.profile);
	map_clear(&reader.mappings);
	map_clear(&reader.functions);
	map_clear(&reader.locations);
	free(reader.strings);
	free(reader.stack);
	free(reader.holder);
	free(reader.lines);
	return reader.err;
}

static void peek_totals(const struct field *field, struct pprof_head *head)
{
	const uint8_t *at = field->bytes, *end = at + field->value;
	uint64_t total;

	for (size_t type = 0; type < EVENT_MAX_TYPES && varint_get(&at, end, &total); type++)
		head->totals[type] = (int64_t)MIN(total, INT64_MAX);
	head->has_totals = true;
}

void pprof_peek(const void *bytes, size_t size, struct pprof_head *head)
{
	struct field field;

	for (const uint8_t *at = bytes, *end = at + size; next_field(&at, end, &field);) {
		if (field.wire_type == WIRE_VARINT && field.number == FIELD_TIME)
			head->info.time_ns = (int64_t)field.value;
		if (field.wire_type == WIRE_VARINT && field.number == FIELD_DURATION)
			head->info.duration_ns = (int64_t)field.value;
		if (field.wire_type == WIRE_BYTES && field.number == TOTALS_FIELD)
			peek_totals(&field, head);
	}
}

int pprof_read_as(const void *bytes, size_t size, const struct reading *reading,
		  struct profile **profile, struct error *error)
{
	char *expanded;

	*profile = NULL;
	if (!gzip_detect(bytes, size))
		return read_plain(bytes, size, reading, profile, error);

	int err =
		gzip_expand(bytes, size, reading->limit ?: GZIP_MAX_BYTES, &expanded, &size, error)
			?: read_plain(expanded, size, reading, profile, error);

	free(expanded);
	return err;
}

int pprof_read(const void *bytes, size_t size, struct profile **profile, struct error *error)
{
	return pprof_read_as(bytes, size, &(struct reading){ 0 }, profile, error);
}
