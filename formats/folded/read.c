#include "formats/folded/folded.h"

#include "formats/describe.h"
#include "platform/base/array.h"
#include "pprof/codec.h"
#include "pprof/model.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct byte_slice {
	const char *text;
	size_t size;
};

struct reader {
	struct profile *profile;
	struct text_lines *lines;
	uint64_t frames;
	/* Each spelling of a frame is parsed once. */
	struct intern spellings;
	uint32_t *locations; /* by spelling */
	uint32_t *stack;
	size_t location_capacity, stack_capacity;
};

static bool is_blank(char c)
{
	return c == ' ' || c == '\t';
}

static struct byte_slice trimmed(const char *start, const char *end)
{
	while (start < end && is_blank(*start))
		start++;
	while (start < end && is_blank(end[-1]))
		end--;
	return (struct byte_slice){ start, (size_t)(end - start) };
}

static bool starts_with(struct byte_slice slice, const char *prefix)
{
	return slice.size >= strlen(prefix) && memcmp(slice.text, prefix, strlen(prefix)) == 0;
}

static bool is_marker(struct byte_slice name)
{
	static const char *const markers[] = {
		"[broken",	     "[truncated]",	    "[lost]",
		"[unknown",	     "[unsampled]",	    "[break_",
		"[not_walkable",     "[not started]",	    "[inlined code]",
		"[signals blocked]", "[locked to the tick]"
	};

	for (size_t i = 0; i < ARRAY_COUNT(markers); i++)
		if (starts_with(name, markers[i]))
			return true;
	return false;
}

/* Takes off a suffix such as _[j], by which async-profiler and perf's scripts tell the kind. */
static enum frame_kind take_kind(struct byte_slice *name)
{
	static const struct {
		char suffix[5];
		enum frame_kind kind;
	} kinds[] = {
		{ "_[0]", FRAME_INTERPRETED }, { "_[1]", FRAME_COMPILED },
		{ "_[j]", FRAME_COMPILED },    { "_[i]", FRAME_INLINED },
		{ "_[k]", FRAME_KERNEL },
	};
	const size_t size = sizeof(kinds[0].suffix) - 1;

	for (size_t i = 0; i < ARRAY_COUNT(kinds) && name->size > size; i++) {
		if (memcmp(name->text + name->size - size, kinds[i].suffix, size) == 0) {
			name->size -= size;
			return kinds[i].kind;
		}
	}
	return is_marker(*name) ? FRAME_MARKER : FRAME_UNKNOWN;
}

static uint32_t location_of(struct reader *reader, struct byte_slice name)
{
	struct profile *profile = reader->profile;
	uint32_t known = reader->spellings.count;
	uint32_t id = intern_add(&reader->spellings, name.text, name.size);

	if (!id || !array_reserve(reader->locations, reader->location_capacity, (size_t)id + 1))
		return 0;
	if (id > known) {
		uint32_t mapping = profile_kind_mapping(profile, take_kind(&name));
		struct profile_function function = { .name = profile_string_of_size(
							     profile, name.text, name.size) };
		struct profile_line line = { .function =
						     profile_function_from(profile, &function) };

		reader->locations[id] = profile_location(profile, mapping, 0, &line, 1);
	}
	return reader->locations[id];
}

/* As in [libz.so], [libz.so.1] and [libz.so+0x10], but not [io.socket-1]. */
static bool is_library(struct byte_slice root)
{
	const char *end = root.text + root.size - 1;

	for (const char *at = root.text; (at = memmem(at, (size_t)(end - at), ".so", 3));) {
		at += 3;
		if (at == end || *at == '+' || *at == ' ' ||
		    (*at == '.' && isdigit((unsigned char)at[1])))
			return true;
	}
	return false;
}

/* A root in brackets names the thread, unless it is a marker or perf's name for a library. */
static bool thread_label(struct reader *reader, struct byte_slice root, struct profile_label *label)
{
	if (root.size < 3 || root.text[0] != '[' || root.text[root.size - 1] != ']' ||
	    is_marker(root) || is_library(root))
		return false;
	label->key = profile_string(reader->profile, "thread");
	label->value = profile_string_of_size(reader->profile, root.text + 1, root.size - 2);
	return true;
}

static int read_stack(struct reader *reader, struct byte_slice stack, int64_t weight)
{
	const char *end = stack.text + stack.size;
	struct byte_slice root = { 0 };
	struct profile_label thread;
	size_t depth = 0;

	while (end > stack.text) {
		const char *separator = memrchr(stack.text, ';', (size_t)(end - stack.text));
		struct byte_slice name = trimmed(separator ? separator + 1 : stack.text, end);

		end = separator ?: stack.text;
		if (!name.size)
			continue;
		if (name.size > READ_MAX_NAME)
			return text_lines_over_limit(reader->lines, "bytes in a name",
						     READ_MAX_NAME);
		if (depth == READ_MAX_DEPTH)
			return text_lines_over_limit(reader->lines, "frames in a stack",
						     READ_MAX_DEPTH);
		if (!array_reserve(reader->stack, reader->stack_capacity, depth + 1))
			return text_lines_check(reader->lines, -ENOMEM);
		reader->stack[depth] = location_of(reader, name);
		if (!reader->stack[depth++])
			return text_lines_check(reader->lines, -ENOMEM);
		root = name;
	}
	reader->frames += depth;
	if (reader->frames > READ_MAX_FRAMES)
		return text_lines_over_limit(reader->lines, "frames in a file", READ_MAX_FRAMES);

	bool has_thread = depth > 1 && thread_label(reader, root, &thread);
	return text_lines_check(reader->lines, profile_add(reader->profile, reader->stack, depth,
							   &thread, has_thread, &weight));
}

static int read_line(struct reader *reader)
{
	struct text_lines *lines = reader->lines;
	const char *end = lines->text + lines->size, *number = end;
	int64_t weight;

	while (number > lines->text && !is_blank(number[-1]))
		number--;

	const char *parsed = number;

	if (number == lines->text || *number <= ' ' || !text_take_decimal(&parsed, &weight) ||
	    parsed != end)
		return error_set(lines->error, EINVAL,
				 "line %zu does not end in a whole number: the file is truncated, "
				 "corrupt, or not folded stacks (\"a;b;c 42\")",
				 lines->number);
	return read_stack(reader, trimmed(lines->text, number), weight);
}

int folded_read_lines(struct text_lines *lines, struct reading *reading, struct profile **profile)
{
	struct reader reader = { .profile = profile_new(), .lines = lines };

	(void)reading;
	if (!reader.profile)
		return text_lines_check(lines, -ENOMEM);
	profile_add_type(reader.profile, "samples", "count");
	for (; lines->text; text_lines_next(lines))
		lines->err = text_lines_is_comment(lines) ? 0 : read_line(&reader);
	if (lines->err)
		profile_free(reader.profile);
	*profile = lines->err ? NULL : reader.profile;
	intern_clear(&reader.spellings);
	free(reader.locations);
	free(reader.stack);
	return lines->err;
}

int folded_read(FILE *in, struct profile **profile, struct error *error)
{
	struct text_lines lines = { .in = in, .error = error };

	text_lines_next(&lines);

	int err = folded_read_lines(&lines, &(struct reading){ 0 }, profile);

	text_lines_clear(&lines);
	return err;
}

bool folded_name_unit(struct profile *profile, const char *unit)
{
	struct profile_type *type = profile->types;
	struct byte_slice word = trimmed(unit, unit + strlen(unit));
	bool is_time;
	const char *known = describe_known_unit(word.text, word.size, &is_time);

	if (profile->type_count != 1 || strcmp(profile_text(profile, type->name), "samples") != 0)
		return false;
	type->name = known ? profile_string(profile, is_time ? "time" : "space")
			   : profile_string_of_size(profile, word.text, word.size);
	type->unit = profile_string(profile, known ?: "count");
	return true;
}
