#include "formats/frames.h"

#include "platform/base/array.h"
#include "platform/base/java_names.h"
#include "platform/base/jvm_languages.h"
#include "pprof/causes.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

uint32_t frames_add_text(struct frames *frames, const char *text)
{
	uint32_t id = intern_add(&frames->texts, text, strlen(text) + 1);

	frames->out_of_memory |= !id;
	return id;
}

/* Which thread of a pool held a lock is chance. */
static void name_pool_of_holder(char *name)
{
	struct writer pool = { 0 };

	frames_put_pool(name, &pool);

	const char *text = writer_string(&pool);

	if (!pool.err)
		memcpy(name, text, strlen(text) + 1);
	writer_close(&pool);
}

void frames_make_stable(const struct frames *frames, char *name)
{
	if (strncmp(name, HELD_BY, strlen(HELD_BY)) == 0)
		name_pool_of_holder(name);
	names_make_stable(name);
	if (frames->is_of_go)
		names_make_closure_stable(name);
}

static bool has_string(const struct profile *profile, const char *text)
{
	return intern_find(&profile->strings, text, strlen(text) + 1);
}

static uint32_t add_name(struct frames *frames, const char *name)
{
	if (!frames->stable_names)
		return frames_add_text(frames, name);

	char *stable = strdup(name);

	if (!stable) {
		frames->out_of_memory = true;
		return 0;
	}
	frames_make_stable(frames, stable);

	uint32_t id = frames_add_text(frames, stable);

	free(stable);
	return id;
}

static uint32_t text_of(struct frames *frames, uint32_t string)
{
	if (string && !frames->text_ids[string])
		frames->text_ids[string] = add_name(frames, profile_text(frames->profile, string));
	return frames->text_ids[string];
}

static uint32_t name_of(struct frames *frames, const struct profile_function *function)
{
	uint32_t name = text_of(frames, function->name ?: function->system_name);
	enum jvm_language language =
		name && !frames->keeps_jvm_names
			? languages_of_file(profile_text(frames->profile, function->file))
			: LANGUAGE_OTHER;
	struct writer written = { 0 };

	if (language == LANGUAGE_OTHER)
		return name;
	languages_print_name(&written, language, frames_text(frames, name));
	name = frames_add_text(frames, writer_string(&written));
	frames->out_of_memory |= writer_close(&written) != 0;
	return name;
}

static uint32_t add_bracketed(struct frames *frames, const char *text)
{
	char *bracketed;

	if (asprintf(&bracketed, "[%s]", text) < 0) {
		frames->out_of_memory = true;
		return 0;
	}

	uint32_t id = add_name(frames, bracketed);

	free(bracketed);
	return id;
}

static uint32_t id_of(struct frames *frames, struct report_frame frame)
{
	if (frames->detail == FRAMES_BY_NAME)
		return frame.name;

	uint32_t id = intern_add(&frames->table, &frame, sizeof(frame));

	frames->out_of_memory |= !id;
	return id;
}

/* Code without a symbol goes by its file, as it does in pprof. */
static uint32_t name_by_mapping(struct frames *frames, uint32_t mapping)
{
	const struct profile *profile = frames->profile;
	const char *file =
		mapping ? profile_text(profile, profile_mapping_at(profile, mapping)->file) : "";

	if (file[0] == '[')
		return frames_add_text(frames, file);
	return add_bracketed(frames, file[0] ? basename(file) : "unknown");
}

static uint32_t frame_for_line(struct frames *frames, uint32_t location_id, size_t index)
{
	const struct profile *profile = frames->profile;
	const struct profile_location *location = profile_location_at(profile, location_id);
	struct report_frame frame = { .kind = index + 1 < location->line_count
						      ? FRAME_INLINED
						      : profile_kind_of(profile, location_id) };

	if (index < location->line_count) {
		const struct profile_function *function =
			profile_function_at(profile, location->lines[index].function);

		frame.line = location->lines[index].line;
		frame.name = name_of(frames, function);
		if (frames->detail == FRAMES_BY_LINE)
			frame.file = text_of(frames, function->file);
	}
	frame.name = frame.name ?: name_by_mapping(frames, location->mapping);
	return id_of(frames, frame);
}

bool frames_use(struct frames *frames, const struct profile *profile)
{
	size_t used = 0;

	frames->profile = profile;
	frames->is_of_go = has_string(profile, "runtime.goexit") ||
			   has_string(profile, "runtime.goexit.abi0") ||
			   has_string(profile, "runtime.main");
	free(frames->text_ids);
	frames->text_ids = calloc((size_t)profile->strings.count + 1, sizeof(uint32_t));
	if (!frames->text_ids || !array_reserve(frames->starts, frames->start_capacity,
						(size_t)profile->locations.count + 1))
		return false;
	frames->starts[0] = 0;
	for (uint32_t location = 1; location <= profile->locations.count; location++) {
		size_t count = profile_location_at(profile, location)->line_count ?: 1;

		if (!array_reserve(frames->ids, frames->id_capacity, used + count))
			return false;
		for (size_t i = 0; i < count; i++)
			frames->ids[used++] = frame_for_line(frames, location, i);
		frames->starts[location] = (uint32_t)used;
	}
	return !frames->out_of_memory;
}

static uint32_t pseudo_frame(struct frames *frames, const char *text, enum frame_kind kind)
{
	return id_of(frames,
		     (struct report_frame){ .name = add_bracketed(frames, text), .kind = kind });
}

size_t frames_expand(struct frames *frames, uint32_t sample)
{
	struct stack_cursor stack = profile_stack_of(frames->profile, sample);
	size_t depth = 0, spare = 2; /* for the pseudo-frames */

	if (!array_reserve(frames->stack, frames->stack_capacity, spare))
		return 0;
	for (uint32_t location; (location = stacks_next(&stack));) {
		uint32_t start = frames->starts[location - 1], end = frames->starts[location];

		if (!array_reserve(frames->stack, frames->stack_capacity,
				   depth + (end - start) + spare))
			return 0;
		while (start < end)
			frames->stack[depth++] = frames->ids[start++];
	}
	if (!depth)
		frames->stack[depth++] = pseudo_frame(frames, "unknown", FRAME_MARKER);
	if (frames->threads) {
		const char *thread = profile_label_of(frames->profile, sample, "thread");
		uint32_t root = pseudo_frame(frames, thread ?: "no thread", FRAME_UNKNOWN);

		/* Stacks from a folded file may have it already. */
		if (root != frames->stack[depth - 1])
			frames->stack[depth++] = root;
	}
	return frames->out_of_memory ? 0 : depth;
}

void frames_put_pool(const char *thread, struct writer *out)
{
	for (size_t digits; *thread; thread += digits ?: 1) {
		digits = strspn(thread, "0123456789");
		writer_byte(out, digits ? '*' : *thread);
	}
}

void frames_clear(struct frames *frames)
{
	intern_clear(&frames->texts);
	intern_clear(&frames->table);
	free(frames->text_ids);
	free(frames->starts);
	free(frames->ids);
	free(frames->stack);
	*frames = (struct frames){ 0 };
}
