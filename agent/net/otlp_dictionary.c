#include "agent/net/otlp_dictionary.h"

#include <ctype.h>
#include <endian.h>
#include <stdlib.h>
#include <string.h>

#define TRACEPARENT_SHAPE "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"

struct link {
	uint8_t trace[16], span[8];
};

static uint32_t add(struct otlp_dictionary *dictionary, struct intern *table, const void *key,
		    size_t size)
{
	uint32_t index = intern_add(table, key, size);

	dictionary->profile->out_of_memory |= !index;
	return index;
}

/* The texts may be the profile's own, which move when it gains a string. */
uint32_t otlp_attribute(struct otlp_dictionary *dictionary, const char *key, const char *value)
{
	struct writer pair = { 0 };

	writer_put(&pair, key, strlen(key) + 1);
	writer_put(&pair, value, strlen(value) + 1);

	uint32_t index =
		pair.err ? 0 : add(dictionary, &dictionary->attributes, pair.bytes, pair.size);

	dictionary->profile->out_of_memory |= writer_close(&pair) != 0;
	return index;
}

uint32_t otlp_stack(struct otlp_dictionary *dictionary, uint32_t sample)
{
	return add(dictionary, &dictionary->stacks,
		   &profile_sample_at(dictionary->profile, sample)->stack, sizeof(uint32_t));
}

/* Dashes are skipped, as in a UUID, and an id of 64 bits is padded. False if it is all zeroes. */
static bool parse_id(const char *text, size_t length, uint8_t *id, size_t size)
{
	size_t digits = 0;
	bool is_set = false;

	memset(id, 0, size);
	while (length-- > 0) {
		if (text[length] == '-')
			continue;
		if (!isxdigit((unsigned char)text[length]) || digits == 2 * size)
			return false;

		uint8_t digit = (uint8_t)strtoul((char[]){ text[length], 0 }, NULL, 16);

		id[size - 1 - digits / 2] |= digit << 4 * (digits % 2);
		is_set |= digit != 0;
		digits++;
	}
	return is_set && (digits == 16 || digits == 32);
}

uint32_t otlp_link(struct otlp_dictionary *dictionary, const char *trace, const char *span,
		   uint64_t own_span)
{
	size_t trace_length = strlen(trace), span_length = strlen(span);
	struct link link;

	if (trace_length == strlen(TRACEPARENT_SHAPE) && trace[2] == '-') {
		trace += strlen("00-");
		trace_length = 2 * sizeof(link.trace);
		span = trace + trace_length + 1;
		span_length = 2 * sizeof(link.span);
	}
	if (!parse_id(trace, trace_length, link.trace, sizeof(link.trace)))
		return 0;
	if (!parse_id(span, span_length, link.span, sizeof(link.span))) {
		if (!own_span)
			return 0;
		memcpy(link.span, &(uint64_t){ htobe64(own_span) }, sizeof(link.span));
	}
	return add(dictionary, &dictionary->links, &link, sizeof(link));
}

static void emit(Otlp__Dictionary part, struct writer *out)
{
	part.base.descriptor = &otlp__dictionary__descriptor;
	pb_write(&part.base, out);
}

/* The specification wants a build id of each mapping, so those with none are left out. Returns the
 * new index of each, by its id, or NULL. */
static uint32_t *write_mappings(struct otlp_dictionary *dictionary, struct writer *out)
{
	struct profile *profile = dictionary->profile;
	uint32_t *indices = calloc((size_t)profile->mappings.count + 1, sizeof(*indices)),
		 count = 0;

	profile->out_of_memory |= !indices;
	for (uint32_t id = 1; indices && id <= profile->mappings.count; id++) {
		const struct profile_mapping *from = profile_mapping_at(profile, id);

		if (!from->build_id)
			continue;

		uint32_t build_id = otlp_attribute(dictionary, "process.executable.build_id.gnu",
						   profile_text(profile, from->build_id));
		Otlp__Mapping mapping = {
			OTLP_BASE(mapping),	     .memory_start = from->start,
			.memory_limit = from->limit, .file_offset = from->file_offset,
			.filename = from->file,	     .n_attributes = 1,
			.attributes = &build_id
		};

		emit((Otlp__Dictionary){ .mapping = &mapping }, out);
		indices[id] = ++count;
	}
	return indices;
}

static void write_location(struct otlp_dictionary *dictionary, uint32_t id,
			   const uint32_t *mappings, struct writer *out)
{
	static const char *const frame_types[FRAME_KINDS] = {
		[FRAME_INTERPRETED] = "jvm", [FRAME_COMPILED] = "jvm",	[FRAME_JNI] = "jvm",
		[FRAME_STUB] = "jvm",	     [FRAME_NATIVE] = "native", [FRAME_KERNEL] = "kernel",
	};
	const struct profile_location *from = profile_location_at(dictionary->profile, id);
	const char *frame_type = frame_types[profile_kind_of(dictionary->profile, id)];
	uint32_t attribute =
		frame_type ? otlp_attribute(dictionary, "profile.frame.type", frame_type) : 0;
	Otlp__Line *lines = calloc(from->line_count + 1, sizeof(*lines));
	Otlp__Line **pointers = calloc(from->line_count + 1, sizeof(*pointers));
	Otlp__Location location = {
		OTLP_BASE(location), .mapping = mappings[from->mapping], .address = from->address,
		.lines = pointers,   .n_attributes = attribute != 0,	 .attributes = &attribute
	};

	for (size_t i = 0; lines && pointers && i < from->line_count; i++) {
		lines[i] = (Otlp__Line){ OTLP_BASE(line), .function = from->lines[i].function,
					 .line = from->lines[i].line };
		pointers[location.n_lines++] = &lines[i];
	}
	dictionary->profile->out_of_memory |= !lines || !pointers;
	emit((Otlp__Dictionary){ .location = &location }, out);
	free(lines);
	free(pointers);
}

static void write_function(const struct profile_function *from, struct writer *out)
{
	Otlp__Function function = { OTLP_BASE(function), .name = from->name,
				    .system_name = from->system_name, .filename = from->file,
				    .start_line = from->start_line };

	emit((Otlp__Dictionary){ .function = &function }, out);
}

static void write_link(struct link from, struct writer *out)
{
	Otlp__Link link = { OTLP_BASE(link), .trace_id = { sizeof(from.trace), from.trace },
			    .span_id = { sizeof(from.span), from.span } };

	emit((Otlp__Dictionary){ .link = &link }, out);
}

static void write_attribute(struct profile *profile, const char *pair, struct writer *out)
{
	Otlp__Value value = { OTLP_BASE(value), .kind_case = OTLP__VALUE__KIND_TEXT,
			      .text = strchr(pair, '\0') + 1 };
	Otlp__Attribute attribute = { OTLP_BASE(attribute), .key = profile_string(profile, pair),
				      .value = &value };

	emit((Otlp__Dictionary){ .attribute = &attribute }, out);
}

static void write_stacks(struct otlp_dictionary *dictionary, struct writer *out)
{
	struct profile *profile = dictionary->profile;
	uint32_t *locations = calloc(profile->deepest + 1, sizeof(*locations));

	profile->out_of_memory |= !locations;
	for (uint32_t index = 1; locations && index <= dictionary->stacks.count; index++) {
		struct stack_cursor cursor =
			stacks_open(&profile->stacks,
				    *(const uint32_t *)intern_key(&dictionary->stacks, index));
		Otlp__Stack stack = { OTLP_BASE(stack), .locations = locations };

		for (uint32_t location; (location = stacks_next(&cursor));)
			locations[stack.n_locations++] = location;
		emit((Otlp__Dictionary){ .stack = &stack }, out);
	}
	free(locations);
}

static void write_zero_values(struct writer *out)
{
	emit((Otlp__Dictionary){ .mapping = &(Otlp__Mapping){ OTLP_BASE(mapping) },
				 .location = &(Otlp__Location){ OTLP_BASE(location) },
				 .function = &(Otlp__Function){ OTLP_BASE(function) },
				 .link = &(Otlp__Link){ OTLP_BASE(link) },
				 .attribute = &(Otlp__Attribute){ OTLP_BASE(attribute) },
				 .stack = &(Otlp__Stack){ OTLP_BASE(stack) } },
	     out);
}

/* Mappings and locations add attributes, and those add strings. */
void otlp_dictionary_write(struct otlp_dictionary *dictionary, struct writer *out)
{
	struct profile *profile = dictionary->profile;

	write_zero_values(out);

	uint32_t *mappings = write_mappings(dictionary, out);

	for (uint32_t id = 1; mappings && id <= profile->locations.count; id++)
		write_location(dictionary, id, mappings, out);
	free(mappings);
	for (uint32_t id = 1; id <= profile->functions.count; id++)
		write_function(profile_function_at(profile, id), out);
	for (uint32_t id = 1; id <= dictionary->links.count; id++)
		write_link(*(const struct link *)intern_key(&dictionary->links, id), out);
	for (uint32_t id = 1; id <= dictionary->attributes.count; id++)
		write_attribute(profile, intern_key(&dictionary->attributes, id), out);
	write_stacks(dictionary, out);
	for (uint32_t id = 0; id <= profile->strings.count; id++)
		emit((Otlp__Dictionary){ .n_strings = 1,
					 .strings =
						 &(char *){ (char *)profile_text(profile, id) } },
		     out);
}

void otlp_dictionary_clear(struct otlp_dictionary *dictionary)
{
	intern_clear(&dictionary->attributes);
	intern_clear(&dictionary->links);
	intern_clear(&dictionary->stacks);
}
