#include "formats/jfr/samples.h"

#include "formats/jfr/jfr.h"
#include "platform/base/array.h"
#include "platform/base/java_names.h"
#include "pprof/codec.h"

#include <endian.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

static uint32_t remember(struct jfr_samples *samples, struct jfr_memo *memo, const uint64_t *key,
			 size_t words, uint32_t id)
{
	samples->profile->out_of_memory |= id && !jfr_memo_put(memo, key, words, id);
	return id;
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

/* A location of the method, with no line. */
static uint32_t add_method(struct jfr_samples *samples, uint64_t method, uint64_t frame_type)
{
	struct profile *profile = samples->profile;
	enum frame_kind kind = kind_of(samples, frame_type);
	struct method_text starts = print_method(samples, method);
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

	struct profile_line line = { .function = profile_function_from(profile, &function) };

	return profile_location(profile, mapping, 0, &line, 1);
}

static uint32_t read_frame(struct jfr_samples *samples, struct jfr_cursor *cursor)
{
	struct jfr_values frame = { 0 };

	jfr_read_values(&samples->chunk->metadata, samples->chunk->frame_type, cursor, &frame);

	const uint64_t key[] = { frame.of[ROLE_METHOD], frame.of[ROLE_TYPE] };
	uint32_t method = jfr_memo_get(&samples->methods, key, 2)
				  ?: remember(samples, &samples->methods, key, 2,
					      add_method(samples, key[0], key[1]));

	if (!method || (int32_t)frame.of[ROLE_LINE] <= 0)
		return method;

	const struct profile_location *bare = profile_location_at(samples->profile, method);
	struct profile_line line = { bare->lines[0].function, (int32_t)frame.of[ROLE_LINE] };

	return profile_location(samples->profile, bare->mapping, 0, &line, 1);
}

/* The bytes of the next `count` numbers, if they are few. Returns how many, or zero. */
static inline size_t spell(const struct jfr_cursor *cursor, size_t count, uint64_t spelling[2])
{
	if ((size_t)(cursor->end - cursor->at) < 2 * sizeof(*spelling))
		return 0;
	memcpy(spelling, cursor->at, 2 * sizeof(*spelling));
	spelling[0] = le64toh(spelling[0]);
	spelling[1] = le64toh(spelling[1]);

	__uint128_t ends = (__uint128_t)jfr_ends_in(spelling[1]) << 64 | jfr_ends_in(spelling[0]);

	while (--count > 0)
		ends &= ends - 1;

	__uint128_t kept = ends ^ (ends - 1);

	spelling[0] &= (uint64_t)kept;
	spelling[1] &= (uint64_t)(kept >> 64);
	return ends ? jfr_count_ends(jfr_ends_in(~(uint64_t)kept)) +
			       jfr_count_ends(jfr_ends_in(~(uint64_t)(kept >> 64)))
		    : 0;
}

/* Equal bytes are the same frame, so most frames are never decoded. */
static void read_frames(struct jfr_samples *samples, struct jfr_cursor cursor, uint32_t *locations,
			size_t count)
{
	const struct jfr_type *type = samples->chunk->frame_type;

	for (size_t i = 0; i < count; i++) {
		uint64_t spelling[2];
		size_t size = type->is_flat && type->field_count <= sizeof(spelling)
				      ? spell(&cursor, type->field_count, spelling)
				      : 0;

		if (size && (locations[i] = jfr_memo_get(&samples->spellings, spelling, 2))) {
			cursor.at += size;
			continue;
		}

		struct jfr_cursor after = cursor;

		locations[i] = read_frame(samples, &after);
		/* A number's ninth byte ends it whatever its top bit, which spell does not know. */
		if (size && after.at == cursor.at + size)
			remember(samples, &samples->spellings, spelling, 2, locations[i]);
		cursor = after;
	}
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
		&name, (struct byte_slice){ text->bytes, text->size });

	struct profile_line line = { .function = profile_function(profile, writer_string(&name), "",
								  "") };

	profile->out_of_memory |= writer_close(&name) != 0;
	return profile_location(profile, 0, 0, &line, 1);
}

/* Returns the depth, or -errno. */
static ssize_t read_stack(struct jfr_samples *samples, const struct jfr_sample_key *key)
{
	struct jfr_chunk *chunk = samples->chunk;
	struct jfr_values trace = jfr_constant(chunk, POOL_STACK, key->stack);
	struct jfr_cursor cursor = jfr_cursor_at(chunk, trace.of[ROLE_FRAMES]);
	size_t count = chunk->frame_type ? jfr_count(&cursor) : 0, depth = 0;
	uint32_t leaf = jfr_memo_get(&samples->classes, &key->class, 1)
				?: remember(samples, &samples->classes, &key->class, 1,
					    class_location(samples, key->class));

	samples->frame_count += count;
	if (count >= READ_MAX_DEPTH - 2 || samples->frame_count > READ_MAX_FRAMES)
		return -EFBIG;
	if (!array_reserve(samples->stack, samples->stack_capacity, count + 2))
		return -ENOMEM;
	if (leaf)
		samples->stack[depth++] = leaf;
	read_frames(samples, cursor, samples->stack + depth, count);
	depth += count;
	if (trace.of[ROLE_TRUNCATED])
		samples->stack[depth++] = profile_marker(samples->profile, "[truncated]");
	else if (!count)
		samples->stack[depth++] = profile_marker(
			samples->profile, key->state == JFR_LOST ? "[lost]" : "[unknown]");
	return (ssize_t)depth;
}

/* A string of the profile's, or zero. */
static uint32_t thread_name(struct jfr_samples *samples, uint64_t key)
{
	struct jfr_values thread = jfr_constant(samples->chunk, POOL_THREAD, key);
	struct writer *name = writer_rewind(&samples->text);

	jfr_print(samples->chunk, thread.of[ROLE_NAME], name);
	if (!name->size)
		jfr_print(samples->chunk, thread.of[ROLE_OS_NAME], name);
	return strcmp(writer_string(name), JFR_NO_THREAD) != 0
		       ? profile_string(samples->profile, writer_string(name))
		       : 0;
}

static int add_sample(struct jfr_samples *samples, const struct jfr_sample_key *key)
{
	static const int64_t nothing[PROFILE_MAX_TYPES];
	ssize_t depth = read_stack(samples, key);
	uint32_t thread = jfr_memo_get(&samples->threads, &key->thread, 1)
				  ?: remember(samples, &samples->threads, &key->thread, 1,
					      thread_name(samples, key->thread));
	struct profile_label labels[2];
	size_t count = 0;

	if (depth < 0)
		return (int)depth;
	if (thread)
		labels[count++] =
			(struct profile_label){ profile_string(samples->profile, "thread"),
						thread };
	if (key->state == JFR_RUNNING || key->state == JFR_SLEEPING)
		labels[count++] =
			profile_label_from(samples->profile, "state",
					   key->state == JFR_RUNNING ? "running" : "sleeping");
	return profile_add(samples->profile, samples->stack, (size_t)depth, labels, count, nothing);
}

int jfr_sample_of(struct jfr_samples *samples, const struct jfr_sample_key *key, uint32_t *sample)
{
	*sample = jfr_memo_get(&samples->samples, key->words, JFR_KEY_WORDS);
	if (*sample)
		return 0;

	int err = add_sample(samples, key);

	if (!err)
		*sample = remember(samples, &samples->samples, key->words, JFR_KEY_WORDS,
				   samples->profile->last_sample);
	return err;
}

void jfr_samples_clear(struct jfr_samples *samples)
{
	free(samples->samples.slots);
	free(samples->spellings.slots);
	free(samples->methods.slots);
	free(samples->classes.slots);
	free(samples->threads.slots);
	writer_close(&samples->text);
	free(samples->stack);
}
