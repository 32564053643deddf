#include "formats/folded/folded.h"

#include "formats/describe.h"
#include "platform/base/array.h"
#include "pprof/codec.h"
#include "pprof/model.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define MILLIONTHS "millionths"

enum {
	MILLION = 1000 * 1000
};

struct weight {
	int64_t whole, millionths;
};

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
	int64_t *fractions; /* by sample - 1, in millionths */
	size_t location_capacity, stack_capacity, fraction_count, fraction_capacity;
	/* The lines so far, each with a NUL, for as long as they all end in two numbers. */
	struct writer held;
	bool has_one_column;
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
		"[broken",	     "[truncated]",	     "[lost]",
		"[unknown",	     "[unsampled]",	     "[break_",
		"[not_walkable",     "[not started]",	     "[inlined code]",
		"[signals blocked]", "[locked to the tick]", "[not yet collected]",
		"[generated code]"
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

static int add_fraction(struct reader *reader, int64_t millionths)
{
	size_t sample = reader->profile->last_sample;

	if (!millionths)
		return 0;
	if (!array_reserve(reader->fractions, reader->fraction_capacity, sample) ||
	    !reader->fractions)
		return -ENOMEM;
	while (reader->fraction_count < sample)
		reader->fractions[reader->fraction_count++] = 0;
	reader->fractions[sample - 1] += millionths;
	return 0;
}

static int read_stack(struct reader *reader, struct byte_slice stack, struct weight weight)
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
							   &thread, has_thread, &weight.whole)
						       ?: add_fraction(reader, weight.millionths));
}

/* Takes the number off the end of a line. False if there is none, or nothing before it. */
static bool take_weight(struct byte_slice *line, struct weight *weight)
{
	const char *end = line->text + line->size, *number = end;

	while (number > line->text && !is_blank(number[-1]))
		number--;

	const char *at = number;
	double fraction = 0, place = MILLION;

	if (number == line->text || *number <= ' ' || !text_take_decimal(&at, &weight->whole))
		return false;
	if (at < end && *at == '.')
		while (++at < end && isdigit((unsigned char)*at))
			fraction += (*at - '0') * (place /= 10);
	weight->millionths = llround(*number == '-' ? -fraction : fraction);
	*line = trimmed(line->text, number);
	return at == end;
}

static int release_held(struct reader *reader, bool has_two_columns)
{
	const struct writer *held = &reader->held;
	int err = text_lines_check(reader->lines, held->err);
	struct weight weight = { 0 }, before;

	for (size_t at = 0; !err && at < held->size;) {
		struct byte_slice line = { held->bytes + at, strlen(held->bytes + at) };

		at += line.size + 1;
		take_weight(&line, &weight);
		if (has_two_columns)
			take_weight(&line, &before);
		err = read_stack(reader, line, weight);
	}
	reader->has_one_column = true;
	return err;
}

/* A name may end in a number, so only the whole file tells that it is a differential one. */
static int read_line(struct reader *reader)
{
	struct text_lines *lines = reader->lines;
	struct byte_slice stack = { lines->text, lines->size };
	struct weight weight;

	if (!take_weight(&stack, &weight))
		return error_set(lines->error, EINVAL,
				 "line %zu does not end in a number: the file is truncated, "
				 "corrupt, or not folded stacks (\"a;b;c 42\")",
				 lines->number);
	if (reader->has_one_column)
		return read_stack(reader, stack, weight);
	if (memchr(stack.text, '\0', stack.size) ||
	    !take_weight(&(struct byte_slice){ stack.text, stack.size }, &(struct weight){ 0 }))
		return release_held(reader, false) ?: read_stack(reader, stack, weight);
	writer_put(&reader->held, lines->text, lines->size + 1);
	return 0;
}

static void sum_magnitudes(struct profile *profile)
{
	profile->magnitudes[0] = 0;
	for (uint32_t sample = 1; sample <= profile->samples.count; sample++)
		profile->magnitudes[0] += llabs(*profile_values_of(profile, sample));
}

/* A profile holds whole numbers. Weights too large for millionths do not miss their fractions. */
static void apply_fractions(struct reader *reader, struct reading *reading)
{
	struct profile *profile = reader->profile;

	if (!reader->fraction_count || profile->magnitudes[0] > INT64_MAX / MILLION / 4)
		return;
	for (uint32_t sample = 1; sample <= profile->samples.count; sample++) {
		int64_t *value = profile_values_of(profile, sample);

		*value = *value * MILLION +
			 (sample <= reader->fraction_count ? reader->fractions[sample - 1] : 0);
	}
	sum_magnitudes(profile);
	profile->types[0] = (struct profile_type){ profile_string(profile, MILLIONTHS),
						   profile->types[0].unit };
	writer_text(&reading->notes,
		    "some weights have fractions, so all are read in millionths\n");
}

int folded_read_lines(struct text_lines *lines, struct reading *reading, struct profile **profile)
{
	struct reader reader = { .profile = profile_new(), .lines = lines };

	if (!reader.profile)
		return text_lines_check(lines, -ENOMEM);
	profile_add_type(reader.profile, "samples", "count");
	for (; lines->text; text_lines_next(lines))
		lines->err = text_lines_is_comment(lines) ? 0 : read_line(&reader);
	if (!lines->err && !reader.has_one_column && (reader.held.size || reader.held.err)) {
		lines->err = release_held(&reader, true);
		writer_text(&reading->notes, "every line ends in two numbers, as in a differential "
					     "file: the second is read\n");
	}
	if (!lines->err)
		apply_fractions(&reader, reading);
	writer_close(&reader.held);
	free(reader.fractions);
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

	struct reading reading = { 0 };
	int err = folded_read_lines(&lines, &reading, profile);

	writer_close(&reading.notes);
	text_lines_clear(&lines);
	return err;
}

/* Returns the unit that millionths of a known one are now counted in. */
static const char *rescale_millionths(struct profile *profile, const char *unit, bool is_time)
{
	double factor = describe_unit_size(unit) / MILLION;

	if ((double)profile->magnitudes[0] * factor >= 0x1p62)
		return NULL;
	for (uint32_t sample = 1; sample <= profile->samples.count; sample++) {
		int64_t *value = profile_values_of(profile, sample);

		*value = llround((double)*value * factor);
	}
	sum_magnitudes(profile);
	return is_time ? "nanoseconds" : "bytes";
}

bool folded_name_unit(struct profile *profile, const char *unit)
{
	struct profile_type *type = profile->types;
	struct byte_slice word = trimmed(unit, unit + strlen(unit));
	bool is_time;
	const char *known = describe_known_unit(word.text, word.size, &is_time);
	bool has_fractions = strcmp(profile_text(profile, type->name), MILLIONTHS) == 0;

	if (profile->type_count != 1 ||
	    (!has_fractions && strcmp(profile_text(profile, type->name), "samples") != 0))
		return false;
	if (has_fractions && !(known && (known = rescale_millionths(profile, known, is_time))))
		return true;
	type->name = known ? profile_string(profile, is_time ? "time" : "space")
			   : profile_string_of_size(profile, word.text, word.size);
	type->unit = profile_string(profile, known ?: "count");
	return true;
}
