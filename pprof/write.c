/* Writes pprof. Protobuf messages concatenate, so each item goes out as a Profile of its own and
 * the whole is never in memory. */
#include "pprof/codec.h"

#include "platform/base/array.h"
#include "platform/base/hash.h"
#include "pprof/gzip.h"
#include "pprof/messages.h"
#include "pprof/model.h"
#include "pprof/pauses_codec.h"
#include "pprof/spans_codec.h"
#include "pprof/times_codec.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct encoder {
	const struct profile *profile;
	struct writer *out;
	/* A location's lines or a sample's labels, and the pointers that protobuf-c wants. */
	union part {
		pb_line line;
		pb_label label;
	} * parts;
	void **pointers;
	size_t part_capacity, pointer_capacity;
	struct times_encoder times;
	int err;
};

/* What the locations in a mapping tell, which pprof then does not look up again. */
struct symbols {
	bool functions, files, lines, inlining;
};

static void emit(struct encoder *encoder, pb_profile part)
{
	part.base.descriptor = PB_DESCRIPTOR(profile);
	pb_write(&part.base, encoder->out);
	encoder->err = encoder->err ?: -encoder->out->err;
}

static void begin_item(struct writer *out, enum profile_field field, size_t size)
{
	writer_byte(out, (int)field << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED);
	writer_varint(out, size);
}

/* As emit, but protobuf-c need not go through every field of a Profile twice for each item. */
static void emit_item(struct encoder *encoder, enum profile_field field,
		      const ProtobufCMessage *item)
{
	struct writer *out = encoder->out;
	size_t size = protobuf_c_message_get_packed_size(item);

	begin_item(out, field, size);
	if (size <= out->capacity - out->size || writer_make_room(out, size))
		out->size += protobuf_c_message_pack(item, (uint8_t *)out->bytes + out->size);
	encoder->err = encoder->err ?: -out->err;
}

static bool reserve_parts(struct encoder *encoder, size_t count)
{
	if (!array_reserve(encoder->parts, encoder->part_capacity, count) ||
	    !array_reserve(encoder->pointers, encoder->pointer_capacity, count)) {
		encoder->err = ENOMEM;
		return false;
	}
	for (size_t i = 0; i < count; i++)
		encoder->pointers[i] = &encoder->parts[i];
	return true;
}

static pb_value_type value_type(struct profile_type type)
{
	return (pb_value_type){ PB_BASE(value_type), .type = type.name, .unit = type.unit };
}

/* So that a day of windows can be charted by their first bytes. */
static void write_totals(struct encoder *encoder)
{
	const struct profile *profile = encoder->profile;
	uint8_t bytes[PROFILE_MAX_TYPES * VARINT_MAX_BYTES], *end = bytes;

	for (size_t type = 0; type < profile->type_count; type++)
		end = varint_put(end, (uint64_t)profile->magnitudes[type]);
	writer_varint(encoder->out, TOTALS_FIELD << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED);
	writer_varint(encoder->out, (size_t)(end - bytes));
	writer_put(encoder->out, bytes, (size_t)(end - bytes));
}

static void write_header(struct encoder *encoder)
{
	const struct profile *profile = encoder->profile;
	pb_value_type period_type = value_type(profile->period_type);
	int64_t comments[PROFILE_MAX_COMMENTS];

	for (size_t i = 0; i < profile->type_count; i++) {
		pb_value_type type = value_type(profile->types[i]), *list = &type;

		emit(encoder, (pb_profile){ .n_sample_type = 1, .sample_type = &list });
	}
	for (size_t i = 0; i < profile->comment_count; i++)
		comments[i] = profile->comments[i];
	emit(encoder,
	     (pb_profile){ .time_nanos = profile->info.time_ns,
			   .duration_nanos = profile->info.duration_ns,
			   .period_type = &period_type,
			   .period = profile->info.period,
			   .n_comment = profile->comment_count,
			   .comment = comments,
			   .default_sample_type = profile->types[profile->main_type].name });
}

static void write_resolution(struct encoder *encoder)
{
	uint8_t bytes[2 * VARINT_MAX_BYTES];
	uint8_t *end = varint_put(varint_put(bytes, TIMES_FIELD_RESOLUTION << 3),
				  encoder->profile->times.resolution_ms);

	if (encoder->profile->times.resolution_ms)
		writer_put(encoder->out, bytes, (size_t)(end - bytes));
}

static pb_label label_message(const struct profile *profile, const struct profile_label *label)
{
	pb_label message = { PB_BASE(label), .key = label->key };
	char *unit;

	if (!(label->value & PROFILE_LABEL_NUMBER)) {
		message.str = label->value;
		return message;
	}
	message.num = strtoll(profile_label_text(profile, label), &unit, 10);
	if (*unit++ == ' ')
		message.num_unit = intern_find(&profile->strings, unit, strlen(unit) + 1);
	return message;
}

static void write_sample(struct encoder *encoder, uint32_t id, uint64_t *locations)
{
	const struct profile *profile = encoder->profile;
	struct stack_cursor stack = profile_stack_of(profile, id);
	pb_sample sample = { PB_BASE(sample), .location_id = locations,
			     .n_value = profile->type_count };
	const struct profile_label *labels = profile_labels_of(profile, id, &sample.n_label);

	if (!reserve_parts(encoder, sample.n_label))
		return;
	for (size_t i = 0; i < sample.n_label; i++)
		encoder->parts[i].label = label_message(profile, &labels[i]);
	sample.label = (pb_label **)encoder->pointers;
	for (uint32_t location; (location = stacks_next(&stack));)
		locations[sample.n_location_id++] = location;

	const struct occurrence *next = times_first(&profile->times, id);

	do {
		if (times_encode(&encoder->times, profile, id, &next, &sample))
			emit_item(encoder, FIELD_SAMPLE, &sample.base);
		else
			encoder->err = ENOMEM;
	} while (next && !encoder->err);
}

static uint64_t hash_string(uint64_t hash, const struct profile *profile, uint32_t string)
{
	return hash_bytes(hash, profile_text(profile, string),
			  strlen(profile_text(profile, string)));
}

/* Above any address of a program's, and positive as a signed number. */
static uint64_t made_address(const struct profile *profile, const struct profile_location *location)
{
	uint64_t hash = hash_string(
		0, profile,
		location->mapping ? profile_mapping_at(profile, location->mapping)->file : 0);

	for (size_t i = 0; i < location->line_count; i++) {
		const struct profile_function *function =
			profile_function_at(profile, location->lines[i].function);

		hash = hash_string(hash_string(hash, profile, function->name), profile,
				   function->system_name);
		hash = hash_word(hash_string(hash, profile, function->file),
				 (uint32_t)location->lines[i].line);
	}
	return hash >> 2 | UINT64_C(1) << 62;
}

static void write_location(struct encoder *encoder, uint32_t id, struct symbols *by_mapping)
{
	const struct profile_location *from = profile_location_at(encoder->profile, id);
	struct symbols *symbols = &by_mapping[from->mapping];
	pb_location location = { PB_BASE(location), .id = id, .mapping_id = from->mapping,
				 .address = from->address, .n_line = from->line_count };

	if (!location.address && encoder->profile->makes_addresses)
		location.address = made_address(encoder->profile, from);
	if (!reserve_parts(encoder, from->line_count))
		return;
	for (size_t i = 0; i < from->line_count; i++) {
		struct profile_line line = from->lines[i];

		encoder->parts[i].line =
			(pb_line){ PB_BASE(line), .function_id = line.function, .line = line.line };
		symbols->functions = true;
		symbols->files |= profile_function_at(encoder->profile, line.function)->file != 0;
		symbols->lines |= line.line != 0;
		symbols->inlining |= i > 0;
	}
	location.line = (pb_line **)encoder->pointers;
	emit_item(encoder, FIELD_LOCATION, &location.base);
}

static void write_mapping(struct encoder *encoder, uint32_t id, struct symbols symbols)
{
	const struct profile_mapping *from = profile_mapping_at(encoder->profile, id);
	pb_mapping mapping = {
		PB_BASE(mapping),
		.id = id,
		.memory_start = from->start,
		.memory_limit = from->limit,
		.file_offset = from->file_offset,
		.filename = from->file,
		.build_id = from->build_id,
		.has_functions = symbols.functions,
		.has_filenames = symbols.files,
		.has_line_numbers = symbols.lines,
		.has_inline_frames = symbols.inlining,
	};

	emit_item(encoder, FIELD_MAPPING, &mapping.base);
}

static void write_function(struct encoder *encoder, uint32_t id)
{
	const struct profile_function *from = profile_function_at(encoder->profile, id);
	pb_function function = {
		PB_BASE(function),	.id = id,
		.name = from->name,	.system_name = from->system_name,
		.filename = from->file, .start_line = from->start_line,
	};

	emit_item(encoder, FIELD_FUNCTION, &function.base);
}

/* Returns 0 or an errno. The strings come last, so that a file cut short is never valid. */
static int write_all(const struct profile *profile, struct writer *out)
{
	struct encoder encoder = { .profile = profile, .out = out };
	uint64_t *locations = calloc(profile->deepest + 1, sizeof(*locations));
	struct symbols *symbols = calloc((size_t)profile->mappings.count + 1, sizeof(*symbols));

	if (!locations || !symbols)
		encoder.err = ENOMEM;
	write_header(&encoder);
	write_totals(&encoder);
	write_resolution(&encoder);
	spans_encode(profile, out);
	pauses_encode(profile, out);
	for (uint32_t id = 1; locations && !encoder.err && id <= profile->samples.count; id++)
		write_sample(&encoder, id, locations);
	for (uint32_t id = 1; symbols && id <= profile->locations.count; id++)
		write_location(&encoder, id, symbols);
	for (uint32_t id = 1; symbols && id <= profile->mappings.count; id++)
		write_mapping(&encoder, id, symbols[id]);
	for (uint32_t id = 1; id <= profile->functions.count; id++)
		write_function(&encoder, id);
	for (uint32_t id = 0; id <= profile->strings.count; id++) {
		size_t size = id ? intern_size(&profile->strings, id) - 1 : 0;

		begin_item(out, FIELD_STRING, size);
		writer_put(out, profile_text(profile, id), size);
	}
	free(locations);
	free(symbols);
	times_encoder_clear(&encoder.times);
	free(encoder.parts);
	free(encoder.pointers);
	return encoder.err ?: -out->err;
}

int pprof_write(const struct profile *profile, struct writer *out, bool gzip, struct error *error)
{
	struct writer compressed = gzip ? gzip_open(out) : (struct writer){ 0 };
	int err = write_all(profile, gzip ? &compressed : out), closing = -gzip_close(&compressed);

	err = err ?: closing;
	return err ? error_set(error, err, "%s", strerror(err)) : 0;
}
