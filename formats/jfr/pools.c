#include "formats/jfr/pools.h"

#include "formats/jfr/jfr.h"
#include "formats/jfr/schema.h"
#include "platform/base/array.h"

#include <stdlib.h>
#include <sys/param.h>

#define ACC_NATIVE 0x100

/* The first six are where async-profiler has them. To its tools the fourth is C, so Java's native
 * methods come again later. */
enum frame_type {
	INTERPRETED,
	COMPILED,
	INLINED,
	C_CODE,
	CPP_CODE,
	KERNEL,
	NATIVE_METHOD,
	UNKNOWN,
};

static const char *const frame_types[] = { "Interpreted", "JIT compiled", "Inlined", "Native",
					   "C++",	  "Kernel",	  "Native",  "Unknown" };
static const char *const states[] = { "STATE_DEFAULT", "STATE_RUNNABLE", "STATE_SLEEPING" };

/* These are keys of intern tables, so they have no padding. */
struct stack {
	const struct profile *profile;
	uint32_t id, has_class;
};

struct function {
	const struct profile *profile;
	uint32_t id, mapping;
};

struct method {
	uint32_t class, name, descriptor, modifiers;
};

struct class
{
	uint32_t name, package;
};

static uint32_t add(struct jfr_pools *pools, struct intern *table, const void *key, size_t size)
{
	uint32_t id = intern_add(table, key, size);

	pools->out_of_memory |= !id;
	return id;
}

static uint32_t add_text(struct jfr_pools *pools, struct intern *table, const char *text)
{
	return add(pools, table, text, strlen(text) + 1);
}

/* The class whose name is in the pools' text. Dots from `start` on become slashes. */
static uint32_t add_class(struct jfr_pools *pools, size_t start)
{
	struct writer *text = &pools->text;
	char *name = (char *)writer_string(text), *slash = NULL;

	pools->out_of_memory |= text->err != 0;
	for (size_t i = start; !text->err && i < text->size; i++)
		if (name[i] == '.' || name[i] == '/')
			*(slash = &name[i]) = '/';

	struct class class = { .name = add_text(pools, &pools->symbols, name) };

	if (slash && *name != '[') {
		*slash = '\0';

		uint32_t package = add_text(pools, &pools->symbols, name);

		class.package = add(pools, &pools->packages, &package, sizeof(package));
	}
	return add(pools, &pools->classes, &class, sizeof(class));
}

/* From "java.lang.String[]" to "[Ljava/lang/String;". */
static uint32_t add_object_class(struct jfr_pools *pools, const char *name)
{
	static const char *const primitives[] = { "Bbyte", "Cchar", "Ddouble", "Ffloat",
						  "Iint",  "Jlong", "Sshort",  "Zboolean" };
	struct writer *text = writer_rewind(&pools->text);
	size_t size = strlen(name);

	for (; size > 2 && memcmp(name + size - 2, "[]", 2) == 0; size -= 2)
		writer_byte(text, '[');
	for (size_t i = 0; text->size && i < ARRAY_COUNT(primitives); i++) {
		if (strlen(primitives[i] + 1) == size &&
		    memcmp(primitives[i] + 1, name, size) == 0) {
			writer_byte(text, primitives[i][0]);
			return add_class(pools, 0);
		}
	}
	writer_printf(text, text->size ? "L%.*s;" : "%.*s", (int)size, name);
	return add_class(pools, 0);
}

static const char *name_at(const struct profile *profile, uint32_t location_id)
{
	const struct profile_location *location =
		location_id ? profile_location_at(profile, location_id) : NULL;

	if (!location || !location->line_count)
		return "";
	return profile_text(profile,
			    profile_function_at(profile, location->lines[0].function)->name);
}

/* A class has a name and nothing else. */
static bool is_class(const struct profile *profile, uint32_t location_id)
{
	if (!*name_at(profile, location_id))
		return false;

	const struct profile_location *location = profile_location_at(profile, location_id);
	const struct profile_function *function =
		profile_function_at(profile, location->lines[0].function);

	return !location->mapping && !location->address && location->line_count == 1 &&
	       !location->lines[0].line && !function->system_name && !function->file;
}

/* A few frames of the VM's may lie over the call. */
static bool is_parked(const struct profile *profile, struct stack_cursor stack)
{
	for (int depth = 0; depth < 4; depth++) {
		const char *method = strrchr(name_at(profile, stacks_next(&stack)), '.');

		if (method && strncmp(method, ".park", strlen(".park")) == 0)
			return true;
	}
	return false;
}

struct jfr_keys jfr_pools_add(struct jfr_pools *pools, const struct profile *profile,
			      uint32_t sample, bool may_have_class)
{
	struct stack_cursor cursor = profile_stack_of(profile, sample);
	uint32_t leaf = stacks_next(&cursor);
	struct stack stack = { profile, profile_sample_at(profile, sample)->stack,
			       may_have_class && is_class(profile, leaf) };

	return (struct jfr_keys){
		.thread = add_text(pools, &pools->threads,
				   profile_label_of(profile, sample, "thread") ?: JFR_NO_THREAD),
		.stack = add(pools, &pools->stacks, &stack, sizeof(stack)),
		.class = stack.has_class ? add_object_class(pools, name_at(profile, leaf)) : 0,
		.is_parked =
			may_have_class && is_parked(profile, profile_stack_of(profile, sample)),
	};
}

/* Where the method's own name starts in "package.Class.method"; NULL for other code. */
static const char *java_method_in(const char *name, enum frame_kind kind)
{
	const char *dot = strrchr(name, '.');
	bool may_be_java = kind <= FRAME_JNI && !strpbrk(name, ": ([");

	return may_be_java && dot && dot > name && dot[1] ? dot + 1 : NULL;
}

/* Outside Java the library stands for the class, and code with no name goes by its file. */
static struct method foreign_method(struct jfr_pools *pools, const char *name, const char *file,
				    enum frame_kind kind)
{
	struct writer *text = writer_rewind(&pools->text);
	struct method method = { .modifiers = ACC_NATIVE };

	if (*name)
		writer_text(text, name);
	else
		writer_printf(text, *file == '[' ? "%s" : "[%s]",
			      *file ? basename(file) : "unknown");
	method.name = add_text(pools, &pools->symbols, writer_string(text));
	method.descriptor =
		add_text(pools, &pools->symbols, kind == FRAME_KERNEL ? JFR_KERNEL : JFR_NOT_JAVA);
	writer_text(writer_rewind(text), *file == '[' ? "" : basename(file));
	method.class = add_class(pools, SIZE_MAX);
	return method;
}

static uint32_t add_method(struct jfr_pools *pools, struct function key, enum frame_kind kind)
{
	const struct profile *profile = key.profile;
	struct profile_function function =
		key.id ? *profile_function_at(profile, key.id) : (struct profile_function){ 0 };
	const char *name = profile_text(profile, function.name ?: function.system_name);
	const char *descriptor = strchr(profile_text(profile, function.system_name), '(');
	const char *own_name = java_method_in(name, kind);
	uint32_t file = key.mapping ? profile_mapping_at(profile, key.mapping)->file : 0;
	struct method method;

	if (!own_name) {
		method = foreign_method(pools, name, profile_text(profile, file), kind);
		return add(pools, &pools->methods, &method, sizeof(method));
	}
	writer_put(writer_rewind(&pools->text), name, (size_t)(own_name - 1 - name));
	method.class = add_class(pools, 0);
	method.name = add_text(pools, &pools->symbols, own_name);
	method.descriptor = add_text(pools, &pools->symbols,
				     descriptor && strchr(descriptor, ')') ? descriptor : "()V");
	method.modifiers = kind == FRAME_JNI ? ACC_NATIVE : 0;
	return add(pools, &pools->methods, &method, sizeof(method));
}

static uint32_t method_of(struct jfr_pools *pools, struct function function, enum frame_kind kind)
{
	uint32_t known = pools->functions.count;

	if (!array_reserve(pools->method_keys, pools->method_key_capacity, (size_t)known + 2)) {
		pools->out_of_memory = true;
		return 0;
	}

	uint32_t id = add(pools, &pools->functions, &function, sizeof(function));

	if (id > known)
		pools->method_keys[id] = add_method(pools, function, kind);
	return id ? pools->method_keys[id] : 0;
}

static void put_location(struct jfr_pools *pools, const struct profile *profile, uint32_t id,
			 struct writer *out)
{
	static const enum frame_type types[FRAME_KINDS] = {
		[FRAME_UNKNOWN] = UNKNOWN,   [FRAME_INTERPRETED] = INTERPRETED,
		[FRAME_COMPILED] = COMPILED, [FRAME_INLINED] = INLINED,
		[FRAME_JNI] = NATIVE_METHOD, [FRAME_STUB] = C_CODE,
		[FRAME_NATIVE] = C_CODE,     [FRAME_KERNEL] = KERNEL,
		[FRAME_MARKER] = C_CODE,
	};
	const struct profile_location *location = profile_location_at(profile, id);
	enum frame_kind kind = profile_kind_of(profile, id);

	for (uint32_t i = 0; i < MAX(location->line_count, 1); i++) {
		struct profile_line line =
			location->line_count ? location->lines[i] : (struct profile_line){ 0 };
		struct function function = { profile, line.function, location->mapping };

		jfr_put_number(out, method_of(pools, function, kind));
		jfr_put_number(out, (uint32_t)MAX(line.line, 0));
		jfr_put_number(out, 0); /* the bytecode index, which a profile does not keep */
		jfr_put_number(out, i + 1 < location->line_count ? INLINED : types[kind]);
	}
}

static struct stack_cursor open_frames(const struct stack *stack)
{
	struct stack_cursor cursor = stacks_open(&stack->profile->stacks, stack->id);

	if (stack->has_class)
		stacks_next(&cursor);
	return cursor;
}

static void put_stack(struct jfr_pools *pools, const struct stack *stack, struct writer *out)
{
	struct stack_cursor cursor = open_frames(stack);
	size_t locations = 0, frames = 0;
	uint32_t root = 0;

	for (uint32_t id; (id = stacks_next(&cursor)); root = id, locations++)
		frames += MAX(profile_location_at(stack->profile, id)->line_count, 1);

	bool is_truncated = locations > 1 &&
			    strcmp(name_at(stack->profile, root), "[truncated]") == 0 &&
			    profile_location_at(stack->profile, root)->line_count == 1;

	writer_byte(out, is_truncated);
	jfr_put_number(out, frames - is_truncated);
	cursor = open_frames(stack);
	for (locations -= is_truncated; locations > 0; locations--)
		put_location(pools, stack->profile, stacks_next(&cursor), out);
}

/* A profile keeps no ids of threads, but tools tell threads apart by them. */
static void put_thread(const char *name, uint32_t key, struct writer *out)
{
	for (int i = 0; i < 2; i++) {
		jfr_put_string(out, name);
		jfr_put_number(out, key);
	}
}

static void put_constant(struct jfr_pools *pools, enum jfr_type_id type, const void *item,
			 uint32_t key, struct writer *out)
{
	const uint32_t *numbers = item;

	jfr_put_number(out, key);
	if (type == TYPE_THREAD) {
		put_thread(item, key, out);
	} else if (type == TYPE_STACK) {
		put_stack(pools, item, out);
	} else if (type == TYPE_METHOD) {
		for (size_t i = 0; i < sizeof(struct method) / sizeof(*numbers); i++)
			jfr_put_number(out, numbers[i]);
		writer_byte(out, false); /* hidden */
	} else if (type == TYPE_CLASS) {
		jfr_put_number(out, 0); /* the loader */
		jfr_put_number(out, ((const struct class *)item)->name);
		jfr_put_number(out, ((const struct class *)item)->package);
		jfr_put_number(out, 0); /* modifiers */
	} else if (type == TYPE_PACKAGE) {
		jfr_put_number(out, *numbers);
	} else {
		jfr_put_string(out, item);
	}
}

static void put_words(enum jfr_type_id type, const char *const *words, size_t count,
		      struct writer *out)
{
	jfr_put_number(out, type);
	jfr_put_number(out, count);
	for (size_t key = 0; key < count; key++) {
		jfr_put_number(out, key);
		jfr_put_string(out, words[key]);
	}
}

void jfr_pools_write(struct jfr_pools *pools, struct writer *out)
{
	static const uint8_t type_start_duration_step_and_kind[] = { JFR_CHECKPOINT_ID, 0, 0, 0,
								     0 };
	/* Writing the stacks fills those after them. */
	const struct {
		enum jfr_type_id type;
		const struct intern *table;
	} all[] = {
		{ TYPE_THREAD, &pools->threads },   { TYPE_STACK, &pools->stacks },
		{ TYPE_METHOD, &pools->methods },   { TYPE_CLASS, &pools->classes },
		{ TYPE_PACKAGE, &pools->packages }, { TYPE_SYMBOL, &pools->symbols },
	};
	size_t count = 3;

	/* The JDK refuses an empty pool. The count is wrong while measuring, but is one byte. */
	for (size_t i = 0; i < ARRAY_COUNT(all); i++)
		count += all[i].table->count > 0;
	writer_put(out, type_start_duration_step_and_kind,
		   sizeof(type_start_duration_step_and_kind));
	jfr_put_number(out, count);
	put_words(TYPE_FRAME_TYPE, frame_types, ARRAY_COUNT(frame_types), out);
	put_words(TYPE_STATE, states, ARRAY_COUNT(states), out);
	put_words(TYPE_GC_WHEN, (const char *[]){ "Before GC", "After GC" }, 2, out);
	for (size_t i = 0; i < ARRAY_COUNT(all); i++) {
		if (!all[i].table->count)
			continue;
		jfr_put_number(out, all[i].type);
		jfr_put_number(out, all[i].table->count);
		for (uint32_t key = 1; key <= all[i].table->count; key++)
			put_constant(pools, all[i].type, intern_key(all[i].table, key), key, out);
	}
}

void jfr_pools_clear(struct jfr_pools *pools)
{
	struct intern *tables[] = { &pools->threads, &pools->stacks,  &pools->functions,
				    &pools->methods, &pools->classes, &pools->packages,
				    &pools->symbols };

	for (size_t i = 0; i < ARRAY_COUNT(tables); i++)
		intern_clear(tables[i]);
	free(pools->method_keys);
	writer_close(&pools->text);
}
