#include "jfr/samples.h"

#include "base/array.h"
#include "base/java_names.h"
#include "jfr/jfr.h"
#include "pprof/codec.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

/* Where the key's id is kept, which is zero at first. NULL when out of memory. */
static uint32_t *recall(struct jfr_memo *memo, const void *key, size_t size)
{
	uint32_t known = memo->keys.count, number = intern_add(&memo->keys, key, size);

	if (!number || !array_reserve(memo->ids, memo->capacity, (size_t)number + 1))
		return NULL;
	if (number > known)
		memo->ids[number] = 0;
	return &memo->ids[number];
}

static enum frame_kind kind_of(struct jfr_samples *samples, uint64_t frame_type)
{
	static const struct {
		const char *description;
		enum frame_kind kind;
	} kinds[] = {
		{ "Interpreted", FRAME_INTERPRETED },
		{ "JIT compiled", FRAME_COMPILED },
		{ "C1 compiled", FRAME_COMPILED },
		{ "Inlined", FRAME_INLINED },
		{ "Native", FRAME_JNI },
		{ "C++", FRAME_NATIVE },
		{ "Kernel", FRAME_KERNEL },
	};
	struct writer *text = writer_rewind(&samples->text);

	jfr_print(samples->chunk,
		  jfr_constant(samples->chunk, POOL_FRAME_TYPE, frame_type).of[ROLE_TEXT], text);
	for (size_t i = 0; i < ARRAY_COUNT(kinds); i++)
		if (strcmp(writer_string(text), kinds[i].description) == 0)
			return kinds[i].kind;
	return FRAME_UNKNOWN;
}

/* The text holds "CLASS.NAME" and then the descriptor. */
struct method_text {
	size_t name, descriptor;
};

static struct method_text print_method(struct jfr_samples *samples, uint64_t key)
{
	struct jfr_chunk *chunk = samples->chunk;
	struct jfr_values method = jfr_constant(chunk, POOL_METHOD, key);
	struct writer *text = writer_rewind(&samples->text);
	struct method_text starts;

	jfr_print_symbol(chunk, jfr_constant(chunk, POOL_CLASS, method.of[ROLE_TYPE]).of[ROLE_NAME],
			 text);
	if (text->size)
		writer_byte(text, '.');
	starts.name = text->size;
	jfr_print_symbol(chunk, method.of[ROLE_NAME], text);
	starts.descriptor = text->size;
	jfr_print_symbol(chunk, method.of[ROLE_DESCRIPTOR], text);
	writer_string(text);
	samples->profile->out_of_memory |= text->err != 0;
	return starts;
}

/* Outside Java, the class stands for the library. */
static uint32_t mapping_of(struct profile *profile, enum frame_kind kind, const char *text,
			   struct method_text starts)
{
	if (kind == FRAME_KERNEL || kind == FRAME_INLINED)
		return profile_kind_mapping(profile, kind);
	if (!starts.name)
		return profile_kind_mapping(profile, text[0] == '[' ? FRAME_MARKER : FRAME_NATIVE);
	return profile_mapping(
		profile, &(struct profile_mapping){
				 .file = profile_string_of_size(profile, text, starts.name - 1) });
}

static uint32_t add_location(struct jfr_samples *samples, const struct jfr_values *frame)
{
	struct profile *profile = samples->profile;
	enum frame_kind kind = kind_of(samples, frame->of[ROLE_TYPE]);
	struct method_text starts = print_method(samples, frame->of[ROLE_METHOD]);
	struct profile_function function = { 0 };
	char *text = samples->text.bytes;
	uint32_t mapping;

	if (profile->out_of_memory || !starts.descriptor)
		return profile_marker(profile, "[unknown]");
	if (kind == FRAME_NATIVE || kind == FRAME_KERNEL ||
	    strcmp(text + starts.descriptor, JFR_NOT_JAVA) == 0) {
		mapping = mapping_of(profile, kind, text, starts);
		function.name = profile_string_of_size(profile, text + starts.name,
						       starts.descriptor - starts.name);
	} else {
		for (char *slash = text; (slash = memchr(slash, '/', text + starts.name - slash));)
			*slash = '.';
		mapping = profile_kind_mapping(profile, kind);
		function.name = profile_string_of_size(profile, text, starts.descriptor);
		function.system_name = profile_string(profile, text);
	}

	struct profile_line line = { profile_function_from(profile, &function),
				     MAX((int32_t)frame->of[ROLE_LINE], 0) };

	return profile_location(profile, mapping, 0, &line, 1);
}

static uint32_t location_of(struct jfr_samples *samples, const struct jfr_values *frame)
{
	const uint64_t key[] = { frame->of[ROLE_METHOD],
				 frame->of[ROLE_LINE] << 32 | (uint32_t)frame->of[ROLE_TYPE] };
	uint32_t *location = recall(&samples->frames, key, sizeof(key));

	if (location && !*location)
		*location = add_location(samples, frame);
	samples->profile->out_of_memory |= !location;
	return location ? *location : 0;
}

/* As the leaf of our own alloc and lock stacks is. Zero if the event names no class. */
static uint32_t class_location(struct jfr_samples *samples, uint64_t key)
{
	struct profile *profile = samples->profile;
	struct writer *text = writer_rewind(&samples->text), name = { 0 };

	jfr_print_symbol(samples->chunk,
			 jfr_constant(samples->chunk, POOL_CLASS, key).of[ROLE_NAME], text);
	if (!text->size)
		return 0;
	(text->bytes[0] == '[' ? names_print_signature : names_print_class)(
		&name, (struct span){ text->bytes, text->size });

	struct profile_line line = { .function = profile_function(profile, writer_string(&name), "",
								  "") };

	profile->out_of_memory |= writer_close(&name) != 0;
	return profile_location(profile, 0, 0, &line, 1);
}

/* Returns the depth, or -errno. */
static ssize_t read_stack(struct jfr_samples *samples, const struct jfr_sample_key *key)
{
	struct jfr_chunk *chunk = samples->chunk;
	struct jfr_values trace = jfr_constant(chunk, POOL_STACK, key->stack), frame = { 0 };
	struct jfr_cursor cursor = jfr_cursor_at(chunk, trace.of[ROLE_FRAMES]);
	size_t count = chunk->frame_type ? jfr_count(&cursor) : 0, depth = 0;
	uint32_t leaf = key->class ? class_location(samples, key->class) : 0;

	samples->frame_count += count;
	if (count >= READ_MAX_DEPTH - 2 || samples->frame_count > READ_MAX_FRAMES)
		return -EFBIG;
	if (!array_reserve(samples->stack, samples->stack_capacity, count + 2))
		return -ENOMEM;
	if (leaf)
		samples->stack[depth++] = leaf;
	for (size_t i = 0; i < count && !cursor.failed; i++) {
		jfr_read_values(&chunk->metadata, chunk->frame_type, &cursor, &frame);
		samples->stack[depth++] = location_of(samples, &frame);
	}
	if (trace.of[ROLE_TRUNCATED])
		samples->stack[depth++] = profile_marker(samples->profile, "[truncated]");
	else if (!count)
		samples->stack[depth++] =
			profile_marker(samples->profile, key->is_lost ? "[lost]" : "[unknown]");
	return (ssize_t)depth;
}

static struct profile_label label(struct profile *profile, const char *key, const char *value)
{
	uint32_t key_string = profile_string(profile, key);

	return (struct profile_label){ key_string, profile_string(profile, value) };
}

static int add_sample(struct jfr_samples *samples, const struct jfr_sample_key *key)
{
	static const int64_t nothing[PROFILE_MAX_TYPES];
	struct jfr_values thread = jfr_constant(samples->chunk, POOL_THREAD, key->thread);
	ssize_t depth = read_stack(samples, key);
	struct writer *name = writer_rewind(&samples->text);
	struct profile_label labels[2];
	size_t count = 0;

	if (depth < 0)
		return (int)depth;
	jfr_print(samples->chunk, thread.of[ROLE_NAME], name);
	if (!name->size)
		jfr_print(samples->chunk, thread.of[ROLE_OS_NAME], name);
	if (name->size && strcmp(writer_string(name), JFR_NO_THREAD) != 0)
		labels[count++] = label(samples->profile, "thread", writer_string(name));
	if (key->state)
		labels[count++] = label(samples->profile, "state",
					key->state == JFR_RUNNING ? "running" : "sleeping");
	return profile_add(samples->profile, samples->stack, (size_t)depth, labels, count, nothing);
}

int jfr_sample_of(struct jfr_samples *samples, const struct jfr_sample_key *key, uint32_t *sample)
{
	uint32_t *known = recall(&samples->samples, key, sizeof(*key));
	int err = !known ? -ENOMEM : *known ? 0 : add_sample(samples, key);

	if (!err)
		*sample = *known = *known ?: samples->profile->last_sample;
	return err;
}

static void forget(struct jfr_memo *memo)
{
	intern_clear(&memo->keys);
	free(memo->ids);
}

void jfr_samples_clear(struct jfr_samples *samples)
{
	forget(&samples->samples);
	forget(&samples->frames);
	writer_close(&samples->text);
	free(samples->stack);
}
