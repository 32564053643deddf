#include "report/folded.h"

#include "base/array.h"
#include "pprof/codec.h"
#include "pprof/model.h"
#include "report/describe.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
	CHUNK = 1 << 16,
	MAX_LINE = 64 << 20,
};

struct span {
	const char *text;
	size_t size;
};

struct reader {
	struct profile *profile;
	struct error *error;
	size_t line;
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

static struct span trimmed(const char *start, const char *end)
{
	while (start < end && is_blank(*start))
		start++;
	while (start < end && is_blank(end[-1]))
		end--;
	return (struct span){ start, (size_t)(end - start) };
}

static bool starts_with(struct span span, const char *prefix)
{
	return span.size >= strlen(prefix) && memcmp(span.text, prefix, strlen(prefix)) == 0;
}

static bool is_marker(struct span name)
{
	static const char *const markers[] = { "[broken",	"[truncated]",	 "[lost]",
					       "[unknown",	"[unsampled]",	 "[break_",
					       "[not_walkable", "[not started]", "[inlined code]" };

	for (size_t i = 0; i < ARRAY_COUNT(markers); i++)
		if (starts_with(name, markers[i]))
			return true;
	return false;
}

/* Takes off a suffix such as _[j], by which async-profiler and perf's scripts tell the kind. */
static enum frame_kind take_kind(struct span *name)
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

static uint32_t location_of(struct reader *reader, struct span name)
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
static bool is_library(struct span root)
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
static bool thread_label(struct reader *reader, struct span root, struct profile_label *label)
{
	if (root.size < 3 || root.text[0] != '[' || root.text[root.size - 1] != ']' ||
	    is_marker(root) || is_library(root))
		return false;
	label->key = profile_string(reader->profile, "thread");
	label->value = profile_string_of_size(reader->profile, root.text + 1, root.size - 2);
	return true;
}

static int over_limit(struct reader *reader, const char *what, int limit)
{
	return error_set(reader->error, EFBIG, "line %zu is past the limit of %d %s", reader->line,
			 limit, what);
}

static int read_stack(struct reader *reader, struct span stack, int64_t weight)
{
	const char *end = stack.text + stack.size;
	struct span root = { 0 };
	struct profile_label thread;
	size_t depth = 0;

	while (end > stack.text) {
		const char *separator = memrchr(stack.text, ';', (size_t)(end - stack.text));
		struct span name = trimmed(separator ? separator + 1 : stack.text, end);

		end = separator ?: stack.text;
		if (!name.size)
			continue;
		if (name.size > READ_MAX_NAME)
			return over_limit(reader, "bytes in a name", READ_MAX_NAME);
		if (depth == READ_MAX_DEPTH)
			return over_limit(reader, "frames in a stack", READ_MAX_DEPTH);
		if (!array_reserve(reader->stack, reader->stack_capacity, depth + 1))
			return profile_explain(-ENOMEM, reader->error);
		reader->stack[depth] = location_of(reader, name);
		if (!reader->stack[depth++])
			return profile_explain(-ENOMEM, reader->error);
		root = name;
	}
	reader->frames += depth;
	if (reader->frames > READ_MAX_FRAMES)
		return over_limit(reader, "frames in a file", READ_MAX_FRAMES);

	bool has_thread = depth > 1 && thread_label(reader, root, &thread);
	int err = profile_add(reader->profile, reader->stack, depth, &thread, has_thread, &weight);

	return err ? profile_explain(err, reader->error) : 0;
}

/* The line is followed by a byte that is no digit. */
static int read_line(struct reader *reader, const char *start, const char *end)
{
	static const char byte_order_mark[] = "\xef\xbb\xbf";
	struct span line = trimmed(start, end);

	/* Files that were joined have marks further down too. */
	if (starts_with(line, byte_order_mark))
		line = trimmed(line.text + strlen(byte_order_mark), end);
	if (!line.size || starts_with(line, "# ") || (line.size == 1 && line.text[0] == '#'))
		return 0;

	const char *number = end = line.text + line.size;
	char *parsed = NULL;

	while (number > line.text && !is_blank(number[-1]))
		number--;
	errno = 0;

	int64_t weight = *number > ' ' ? strtoll(number, &parsed, 10) : 0;

	if (number == line.text || parsed != end || errno)
		return error_set(reader->error, EINVAL,
				 "line %zu does not end in a whole number: the file is truncated, "
				 "corrupt, or not folded stacks (\"a;b;c 42\")",
				 reader->line);
	return read_stack(reader, trimmed(line.text, number), weight);
}

/* Reads the lines that end within the buffer, from `*start` on, and moves `*start` past them. */
static int read_whole_lines(struct reader *reader, const char **start, const char *fresh,
			    const char *end)
{
	for (const char *newline; (newline = memchr(fresh, '\n', (size_t)(end - fresh)));) {
		reader->line++;
		/* A carriage return ends a line as well, alone or before a newline. */
		while (*start < newline) {
			const char *stop =
				memchr(*start, '\r', (size_t)(newline - *start)) ?: newline;
			int err = read_line(reader, *start, stop);

			if (err)
				return err;
			*start = stop + 1;
		}
		*start = fresh = newline + 1;
	}
	return 0;
}

static int read_lines(struct reader *reader, FILE *in)
{
	char *buffer = NULL;
	size_t capacity = 0, held = 0;
	int err = 0;

	for (bool more = true; more && !err;) {
		if (!array_reserve(buffer, capacity, held + CHUNK)) {
			err = profile_explain(-ENOMEM, reader->error);
			break;
		}

		char *fresh = buffer + held, *end = fresh + fread(fresh, 1, CHUNK, in);
		const char *start = buffer;

		more = end > fresh;
		if (!more)
			*end++ = '\n';
		err = ferror(in) ? error_from_errno(reader->error, "cannot be read")
				 : read_whole_lines(reader, &start, fresh, end);
		held = (size_t)(end - start);
		if (start > buffer)
			memmove(buffer, start, held);
		if (!err && held > MAX_LINE) {
			reader->line++;
			err = over_limit(reader, "bytes in a line", MAX_LINE);
		}
	}
	free(buffer);
	return err;
}

int folded_read(FILE *in, struct profile **profile, struct error *error)
{
	struct reader reader = { .profile = profile_new(), .error = error };

	*profile = NULL;
	if (!reader.profile)
		return profile_explain(-ENOMEM, error);
	reader.profile->types[0].name = profile_string(reader.profile, "samples");
	reader.profile->types[0].unit = profile_string(reader.profile, "count");
	reader.profile->type_count = 1;

	int err = read_lines(&reader, in);

	if (err)
		profile_free(reader.profile);
	else
		*profile = reader.profile;
	intern_clear(&reader.spellings);
	free(reader.locations);
	free(reader.stack);
	return err;
}

bool folded_name_unit(struct profile *profile, const char *unit)
{
	struct profile_type *type = profile->types;
	struct span word = trimmed(unit, unit + strlen(unit));
	bool is_time;
	const char *known = describe_known_unit(word.text, word.size, &is_time);

	if (profile->type_count != 1 || strcmp(profile_text(profile, type->name), "samples") != 0)
		return false;
	type->name = known ? profile_string(profile, is_time ? "time" : "space")
			   : profile_string_of_size(profile, word.text, word.size);
	type->unit = profile_string(profile, known ?: "count");
	return true;
}
