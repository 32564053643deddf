#include "formats/jfr/metadata.h"

#include "platform/base/array.h"

#include <errno.h>
#include <stdlib.h>

enum {
	MAX_NESTING = 16,
	MAX_FIELDS = 1 << 20,
};

enum encoding {
	AS_STRUCT,
	AS_NUMBER,
	AS_BYTE,
	AS_FLOAT,
	AS_DOUBLE,
	AS_STRING,
};

struct jfr_field {
	uint64_t type_id;
	const struct jfr_type *type;
	enum encoding encoding;
	enum jfr_role role;
	bool is_pooled, is_array;
};

struct meaning {
	const char *name;
	int value;
};

static const struct meaning primitives[] = {
	{ "int", AS_NUMBER },  { "long", AS_NUMBER },	{ "short", AS_NUMBER },
	{ "char", AS_NUMBER }, { "boolean", AS_BYTE },	{ "byte", AS_BYTE },
	{ "float", AS_FLOAT }, { "double", AS_DOUBLE }, { "java.lang.String", AS_STRING },
	{ NULL, AS_STRUCT },
};

static const struct meaning roles[] = {
	{ "startTime", ROLE_START },
	{ "duration", ROLE_DURATION },
	{ "timeSpan", ROLE_TIME_SPAN },
	{ "sampledThread", ROLE_THREAD },
	{ "eventThread", ROLE_THREAD },
	{ "stackTrace", ROLE_STACK },
	{ "state", ROLE_STATE },
	{ "objectClass", ROLE_CLASS },
	{ "monitorClass", ROLE_CLASS },
	{ "parkedClass", ROLE_CLASS },
	{ "samples", ROLE_COUNT },
	{ "lostSamples", ROLE_COUNT },
	{ "weight", ROLE_AMOUNT },
	{ "allocationSize", ROLE_AMOUNT },
	{ "size", ROLE_AMOUNT },
	{ "samplingPeriod", ROLE_AMOUNT },
	{ "tlabSize", ROLE_TLAB_SIZE },
	{ "id", ROLE_ID },
	{ "name", ROLE_NAME },
	{ "javaName", ROLE_NAME },
	{ "osName", ROLE_OS_NAME },
	{ "string", ROLE_TEXT },
	{ "description", ROLE_TEXT },
	{ "value", ROLE_TEXT },
	{ "javaArguments", ROLE_TEXT },
	{ "type", ROLE_TYPE },
	{ "descriptor", ROLE_DESCRIPTOR },
	{ "method", ROLE_METHOD },
	{ "lineNumber", ROLE_LINE },
	{ "frames", ROLE_FRAMES },
	{ "truncated", ROLE_TRUNCATED },
	{ NULL, ROLE_NONE },
};

static int meaning_of(const struct meaning *meanings, const char *name)
{
	while (meanings->name && strcmp(meanings->name, name) != 0)
		meanings++;
	return meanings->value;
}

struct parser {
	struct jfr_metadata *metadata;
	struct jfr_cursor *cursor;
	size_t *starts; /* of each string, in the metadata's texts */
	size_t string_count;
	bool out_of_memory;
};

struct attributes {
	const char *name;
	uint64_t id, type_id;
	bool is_pooled, is_array;
};

static const char *next_string(struct parser *parser)
{
	uint64_t index = jfr_number(parser->cursor);

	if (index < parser->string_count)
		return parser->metadata->texts.bytes + parser->starts[index];
	jfr_fail(parser->cursor);
	return "";
}

static uint64_t decimal(const char *text)
{
	return strnlen(text, 32) < 32 ? strtoull(text, NULL, 10) : 0;
}

static struct attributes read_attributes(struct parser *parser)
{
	struct attributes attributes = { .name = "" };

	for (size_t left = jfr_count(parser->cursor); left > 0; left--) {
		const char *key = next_string(parser), *value = next_string(parser);

		if (strcmp(key, "name") == 0)
			attributes.name = value;
		else if (strcmp(key, "id") == 0)
			attributes.id = decimal(value);
		else if (strcmp(key, "class") == 0)
			attributes.type_id = decimal(value);
		else if (strcmp(key, "dimension") == 0)
			attributes.is_array = decimal(value) > 0;
		else
			attributes.is_pooled |= strcmp(key, "constantPool") == 0;
	}
	return attributes;
}

static void add_type(struct parser *parser, const struct attributes *attributes)
{
	struct jfr_metadata *metadata = parser->metadata;
	size_t known = metadata->ids.count;

	if (!array_reserve(metadata->types, metadata->type_capacity, known + 1) ||
	    !intern_add(&metadata->ids, &attributes->id, sizeof(attributes->id)))
		parser->out_of_memory = true;
	if (metadata->ids.count == known)
		jfr_fail(parser->cursor);
	else
		metadata->types[known] = (struct jfr_type){ attributes->name, attributes->id,
							    metadata->field_count, 0, false };
}

static void add_field(struct parser *parser, const struct attributes *attributes)
{
	struct jfr_metadata *metadata = parser->metadata;

	parser->out_of_memory |= !array_reserve(metadata->fields, metadata->field_capacity,
						metadata->field_count + 1);
	if (parser->out_of_memory || !metadata->ids.count || metadata->field_count == MAX_FIELDS) {
		jfr_fail(parser->cursor);
		return;
	}
	metadata->types[metadata->ids.count - 1].field_count++;
	metadata->fields[metadata->field_count++] =
		(struct jfr_field){ .type_id = attributes->type_id,
				    .role = meaning_of(roles, attributes->name),
				    .is_pooled = attributes->is_pooled,
				    .is_array = attributes->is_array };
}

/* The elements are a tree, but a field always follows its class, so a count of those that are
 * still to come is all that is needed. */
static void read_elements(struct parser *parser)
{
	for (uint64_t left = 1; left > 0 && !parser->cursor->failed; left--) {
		const char *kind = next_string(parser);
		struct attributes attributes = read_attributes(parser);

		if (strcmp(kind, "class") == 0)
			add_type(parser, &attributes);
		else if (strcmp(kind, "field") == 0)
			add_field(parser, &attributes);
		left += jfr_count(parser->cursor);
	}
}

static bool link_fields(struct jfr_metadata *metadata)
{
	for (size_t i = 0; i < metadata->field_count; i++) {
		struct jfr_field *field = &metadata->fields[i];

		field->type = jfr_type_with_id(metadata, field->type_id);
		if (!field->type)
			return false;
		field->encoding =
			field->is_pooled ? AS_NUMBER : meaning_of(primitives, field->type->name);
	}
	for (size_t place = 0; place < metadata->ids.count; place++) {
		struct jfr_type *type = &metadata->types[place];

		type->is_flat = type->field_count > 0;
		for (size_t i = type->first_field; i < type->first_field + type->field_count; i++)
			type->is_flat &= metadata->fields[i].encoding == AS_NUMBER &&
					 !metadata->fields[i].is_array;
	}
	return true;
}

int jfr_metadata_read(struct jfr_metadata *metadata, struct jfr_cursor *cursor)
{
	struct parser parser = { metadata, cursor, .string_count = jfr_count(cursor) };

	parser.starts = calloc(parser.string_count + 1, sizeof(*parser.starts));
	for (size_t i = 0; parser.starts && i < parser.string_count; i++) {
		parser.starts[i] = metadata->texts.size;
		jfr_string(cursor, &metadata->texts);
		writer_byte(&metadata->texts, '\0');
	}
	parser.out_of_memory = !parser.starts || metadata->texts.err;
	if (!parser.out_of_memory)
		read_elements(&parser);
	free(parser.starts);
	if (parser.out_of_memory)
		return -ENOMEM;
	return !cursor->failed && link_fields(metadata) ? 0 : -EINVAL;
}

void jfr_metadata_clear(struct jfr_metadata *metadata)
{
	writer_close(&metadata->texts);
	intern_clear(&metadata->ids);
	free(metadata->types);
	free(metadata->fields);
	*metadata = (struct jfr_metadata){ 0 };
}

const struct jfr_type *jfr_type_with_id(const struct jfr_metadata *metadata, uint64_t id)
{
	uint32_t number = intern_find(&metadata->ids, &id, sizeof(id));

	return number ? &metadata->types[number - 1] : NULL;
}

const struct jfr_type *jfr_type_named(const struct jfr_metadata *metadata, const char *name)
{
	for (size_t i = 0; i < metadata->ids.count; i++)
		if (strcmp(metadata->types[i].name, name) == 0)
			return &metadata->types[i];
	return NULL;
}

/* NOLINTBEGIN(misc-no-recursion): MAX_NESTING bounds it */
static void read_struct(const struct jfr_metadata *metadata, const struct jfr_type *type,
			struct jfr_cursor *cursor, struct jfr_values *values, int nesting);

static inline uint64_t read_one(const struct jfr_metadata *metadata, const struct jfr_field *field,
				struct jfr_cursor *cursor, int nesting)
{
	uintptr_t start = (uintptr_t)cursor->at;
	struct jfr_values unused;

	if (field->encoding == AS_NUMBER)
		return jfr_number(cursor);
	if (field->encoding == AS_BYTE)
		return jfr_byte(cursor);
	if (field->encoding == AS_STRUCT)
		read_struct(metadata, field->type, cursor, &unused, nesting + 1);
	else if (field->encoding != AS_STRING)
		jfr_skip(cursor, field->encoding == AS_FLOAT ? sizeof(float) : sizeof(double));
	else if (jfr_string(cursor, NULL) == JFR_STRING_POOLED)
		jfr_number(cursor);
	return start;
}

/* Each field takes a byte at least, so the work is bounded by the input. */
static void read_struct(const struct jfr_metadata *metadata, const struct jfr_type *type,
			struct jfr_cursor *cursor, struct jfr_values *values, int nesting)
{
	if (nesting > MAX_NESTING || !type->field_count)
		jfr_fail(cursor);
	for (size_t i = 0; i < type->field_count && !cursor->failed; i++) {
		const struct jfr_field *field = &metadata->fields[type->first_field + i];

		if (!field->is_array) {
			values->of[field->role] = read_one(metadata, field, cursor, nesting);
			continue;
		}
		values->of[field->role] = (uintptr_t)cursor->at;

		size_t left = jfr_count(cursor);

		if (field->encoding == AS_STRUCT && field->type->is_flat)
			jfr_skip_numbers(cursor, left * field->type->field_count);
		else
			for (; left > 0 && !cursor->failed; left--)
				read_one(metadata, field, cursor, nesting);
	}
}
/* NOLINTEND(misc-no-recursion) */

void jfr_read_values(const struct jfr_metadata *metadata, const struct jfr_type *type,
		     struct jfr_cursor *cursor, struct jfr_values *values)
{
	if (type->is_flat) {
		const struct jfr_field *field = &metadata->fields[type->first_field];
		struct jfr_cursor own = *cursor; /* which stays in registers */

		for (size_t left = type->field_count; left > 0 && !own.failed; left--)
			values->of[field++->role] = jfr_number(&own);
		*cursor = own;
		return;
	}
	if (type->field_count) {
		read_struct(metadata, type, cursor, values, 0);
		return;
	}

	struct jfr_field itself = { .type = type, .encoding = meaning_of(primitives, type->name) };

	values->of[ROLE_TEXT] = read_one(metadata, &itself, cursor, 0);
}
