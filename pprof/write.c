/* Writes pprof. Protobuf messages concatenate, so each item goes out as a Profile of its own and
 * the whole is never in memory. */
#include "pprof/codec.h"

#include "base/array.h"
#include "pprof/gzip.h"
#include "pprof/messages.h"
#include "pprof/model.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct writer {
	const struct profile *profile;
	FILE *out;
	uint8_t *packed;
	size_t packed_capacity;
	/* A location's lines or a sample's labels, and the pointers that protobuf-c wants. */
	union part {
		pb_line line;
		pb_label label;
	} * parts;
	void **pointers;
	size_t part_capacity, pointer_capacity;
	int err;
};

/* What the locations in a mapping tell, which pprof then does not look up again. */
struct symbols {
	bool functions, files, lines, inlining;
};

static void emit(struct writer *writer, pb_profile part)
{
	part.base.descriptor = PB_DESCRIPTOR(profile);

	size_t size = protobuf_c_message_get_packed_size(&part.base);

	if (writer->err)
		return;
	if (!array_reserve(writer->packed, writer->packed_capacity, size))
		writer->err = ENOMEM;
	else if (fwrite(writer->packed, 1, protobuf_c_message_pack(&part.base, writer->packed),
			writer->out) != size)
		writer->err = errno ?: EIO;
}

static bool reserve_parts(struct writer *writer, size_t count)
{
	if (!array_reserve(writer->parts, writer->part_capacity, count) ||
	    !array_reserve(writer->pointers, writer->pointer_capacity, count)) {
		writer->err = ENOMEM;
		return false;
	}
	for (size_t i = 0; i < count; i++)
		writer->pointers[i] = &writer->parts[i];
	return true;
}

static pb_value_type value_type(struct profile_type type)
{
	return (pb_value_type){ PB_BASE(value_type), .type = type.name, .unit = type.unit };
}

static void write_header(struct writer *writer)
{
	const struct profile *profile = writer->profile;
	pb_value_type period_type = value_type(profile->period_type);
	int64_t comments[PROFILE_MAX_COMMENTS];

	for (size_t i = 0; i < profile->type_count; i++) {
		pb_value_type type = value_type(profile->types[i]), *list = &type;

		emit(writer, (pb_profile){ .n_sample_type = 1, .sample_type = &list });
	}
	for (size_t i = 0; i < profile->comment_count; i++)
		comments[i] = profile->comments[i];
	emit(writer,
	     (pb_profile){ .time_nanos = profile->info.time_ns,
			   .duration_nanos = profile->info.duration_ns,
			   .period_type = &period_type,
			   .period = profile->info.period,
			   .n_comment = profile->comment_count,
			   .comment = comments,
			   .default_sample_type = profile->types[profile->main_type].name });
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

static void write_sample(struct writer *writer, uint32_t id, uint64_t *locations)
{
	const struct profile *profile = writer->profile;
	struct stack_cursor stack = profile_stack_of(profile, id);
	pb_sample sample = { PB_BASE(sample), .location_id = locations,
			     .n_value = profile->type_count,
			     .value = profile_values_of(profile, id) };
	pb_sample *list = &sample;
	const struct profile_label *labels = profile_labels_of(profile, id, &sample.n_label);

	if (!reserve_parts(writer, sample.n_label))
		return;
	for (size_t i = 0; i < sample.n_label; i++)
		writer->parts[i].label = label_message(profile, &labels[i]);
	sample.label = (pb_label **)writer->pointers;
	for (uint32_t location; (location = stacks_next(&stack));)
		locations[sample.n_location_id++] = location;
	emit(writer, (pb_profile){ .n_sample = 1, .sample = &list });
}

static void write_location(struct writer *writer, uint32_t id, struct symbols *by_mapping)
{
	const struct profile_location *from = profile_location_at(writer->profile, id);
	struct symbols *symbols = &by_mapping[from->mapping];
	pb_location location = { PB_BASE(location), .id = id, .mapping_id = from->mapping,
				 .address = from->address, .n_line = from->line_count };
	pb_location *list = &location;

	if (!reserve_parts(writer, from->line_count))
		return;
	for (size_t i = 0; i < from->line_count; i++) {
		struct profile_line line = from->lines[i];

		writer->parts[i].line =
			(pb_line){ PB_BASE(line), .function_id = line.function, .line = line.line };
		symbols->functions = true;
		symbols->files |= profile_function_at(writer->profile, line.function)->file != 0;
		symbols->lines |= line.line != 0;
		symbols->inlining |= i > 0;
	}
	location.line = (pb_line **)writer->pointers;
	emit(writer, (pb_profile){ .n_location = 1, .location = &list });
}

static void write_mapping(struct writer *writer, uint32_t id, struct symbols symbols)
{
	const struct profile_mapping *from = profile_mapping_at(writer->profile, id);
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
	pb_mapping *list = &mapping;

	emit(writer, (pb_profile){ .n_mapping = 1, .mapping = &list });
}

static void write_function(struct writer *writer, uint32_t id)
{
	const struct profile_function *from = profile_function_at(writer->profile, id);
	pb_function function = {
		PB_BASE(function),	.id = id,
		.name = from->name,	.system_name = from->system_name,
		.filename = from->file, .start_line = from->start_line,
	};
	pb_function *list = &function;

	emit(writer, (pb_profile){ .n_function = 1, .function = &list });
}

/* Returns 0 or an errno. The strings come last, so that a file cut short is never valid. */
static int write_all(const struct profile *profile, FILE *out)
{
	struct writer writer = { .profile = profile, .out = out };
	uint64_t *locations = calloc(profile->deepest + 1, sizeof(*locations));
	struct symbols *symbols = calloc((size_t)profile->mappings.count + 1, sizeof(*symbols));

	if (!locations || !symbols)
		writer.err = ENOMEM;
	write_header(&writer);
	for (uint32_t id = 1; locations && !writer.err && id <= profile->samples.count; id++)
		write_sample(&writer, id, locations);
	for (uint32_t id = 1; symbols && id <= profile->locations.count; id++)
		write_location(&writer, id, symbols);
	for (uint32_t id = 1; symbols && id <= profile->mappings.count; id++)
		write_mapping(&writer, id, symbols[id]);
	for (uint32_t id = 1; id <= profile->functions.count; id++)
		write_function(&writer, id);
	for (uint32_t id = 0; id <= profile->strings.count; id++) {
		char *text = (char *)profile_text(profile, id);

		emit(&writer, (pb_profile){ .n_string_table = 1, .string_table = &text });
	}
	free(locations);
	free(symbols);
	free(writer.packed);
	free(writer.parts);
	free(writer.pointers);
	return writer.err;
}

int pprof_write(const struct profile *profile, FILE *out, bool gzip, struct error *error)
{
	FILE *stream = gzip ? gzip_open(out) : out;
	int err = stream ? write_all(profile, stream) : ENOMEM;

	if (gzip && stream && fclose(stream) != 0 && !err)
		err = errno ?: EIO;
	return err ? error_set(error, err, "%s", strerror(err)) : 0;
}
