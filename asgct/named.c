#include "asgct/named.h"

#include "platform/base/array.h"
#include "platform/base/java_names.h"
#include "walker/hotspot/layout.h"

#include <stdlib.h>
#include <string.h>

enum {
	ACC_NATIVE = 0x100,
	LONG_LINE_ENTRY = 255,
	MAX_LINE_ENTRY_BYTES = 11,
	MAX_TEXT = 1024,
	/* The allocator's header and the table's slots. */
	OVERHEAD_BYTES = 48
};

/* JVMTI does not show the annotations by which the JDK hides a method, so these are known by name.
 * Both texts are prefixes. */
static const struct {
	const char *class, *method;
} annotated_hidden[] = {
	{ "java/lang/invoke/LambdaForm$", "" },
	{ "java/lang/invoke/LambdaForm;", "interpret" },
	{ "java/lang/invoke/DirectMethodHandle$Holder;", "" },
	{ "java/lang/invoke/DelegatingMethodHandle$Holder;", "" },
	{ "java/lang/invoke/Invokers$Holder;", "" },
	{ "java/lang/invoke/VarHandleGuards;", "guard_" },
	{ "java/lang/invoke/MethodHandleImpl;", "guardWithCatch" },
	{ "java/lang/invoke/MethodHandleImpl;", "tryFinally" },
	{ "java/lang/Thread;", "runWith" },
	{ "java/lang/ScopedValue$Carrier;", "runWith" },
	{ "java/lang/VirtualThread$VThreadContinuation$", "run" },
	{ "java/lang/VirtualThread;", "yieldContinuation" },
	{ "java/security/AccessController;", "executePrivileged" },
	{ "jdk/internal/reflect/DirectMethodHandleAccessor;", "invokeImpl" },
	{ "jdk/internal/reflect/DirectConstructorHandleAccessor;", "invokeImpl" },
	{ "jdk/internal/vm/Continuation;", "enter" },
	{ "jdk/internal/vm/Continuation;", "yield" },
};

static void release(jvmtiEnv *jvmti, void *memory)
{
	(*jvmti)->Deallocate(jvmti, memory);
}

static bool starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

static const char *address_in(const char *class_name)
{
	return names_class_address((struct byte_slice){ class_name, strcspn(class_name, ";") });
}

static bool is_hidden(const char *class_name, const char *name)
{
	const char *address = address_in(class_name);

	if (address && (*address == '.' || strstr(class_name, "$$Lambda")))
		return true;
	for (size_t i = 0; i < ARRAY_COUNT(annotated_hidden); i++)
		if (starts_with(class_name, annotated_hidden[i].class) &&
		    starts_with(name, annotated_hidden[i].method))
			return true;
	return false;
}

static uint8_t *put_delta(uint8_t *out, int32_t delta)
{
	unsigned bias = hotspot.blob.varint_bias, short_values = 192 - bias;
	uint32_t rest = (uint32_t)delta << 1 ^ -(uint32_t)(delta < 0);

	for (unsigned i = 0; i < 4 && rest >= short_values; i++) {
		rest -= short_values;
		*out++ = (uint8_t)(192 + rest % 64);
		rest /= 64;
	}
	*out++ = (uint8_t)(rest + bias);
	return out;
}

/* In HotSpot's form, so that the consumer knows one kind of method. */
static uint32_t compress_lines(uint8_t *start, const jvmtiLineNumberEntry *lines, jint count)
{
	jvmtiLineNumberEntry last = { 0 };
	uint8_t *out = start;

	for (jint i = 0; i < count; last = lines[i++]) {
		int32_t bcis = (int32_t)(lines[i].start_location - last.start_location);
		int32_t step = lines[i].line_number - last.line_number;

		if (bcis > 0 && bcis < 31 && step >= 0 && step < 8) {
			*out++ = (uint8_t)(bcis << 3 | step);
		} else {
			*out++ = LONG_LINE_ENTRY;
			out = put_delta(put_delta(out, bcis), step);
		}
	}
	return (uint32_t)(out - start);
}

static size_t method_size(const struct named_method *method)
{
	return sizeof(*method) + method->name_size + method->signature_size + method->lines_size;
}

static struct named_method *create_method(const char *name, const char *signature,
					  const jvmtiLineNumberEntry *lines, jint line_count)
{
	const struct named_method head = { .name_size = (uint16_t)strnlen(name, MAX_TEXT),
					   .signature_size =
						   (uint16_t)strnlen(signature, MAX_TEXT) };
	struct named_method *method =
		malloc(method_size(&head) + (size_t)line_count * MAX_LINE_ENTRY_BYTES);

	if (!method)
		return NULL;
	*method = head;

	uint8_t *out = mempcpy(mempcpy(method->bytes, name, head.name_size), signature,
			       head.signature_size);

	method->lines_size = compress_lines(out, lines, line_count);
	return realloc(method, method_size(method)) ?: method;
}

static void add_method(jvmtiEnv *jvmti, struct named_class *class, const char *class_name,
		       jmethodID id)
{
	jvmtiLineNumberEntry *lines = NULL;
	jint line_count = 0, modifiers = 0;
	char *name, *signature;

	if ((*jvmti)->GetMethodName(jvmti, id, &name, &signature, NULL) != JVMTI_ERROR_NONE)
		return;
	(*jvmti)->GetMethodModifiers(jvmti, id, &modifiers);
	if ((*jvmti)->GetLineNumberTable(jvmti, id, &line_count, &lines) != JVMTI_ERROR_NONE)
		line_count = 0;

	struct named_method *method = create_method(name, signature, lines, line_count);

	if (method) {
		method->class = class;
		method->id = id;
		method->native = modifiers & ACC_NATIVE;
		method->hidden = is_hidden(class_name, name);
		method->next = class->methods;
		class->methods = method;
		class->memory += method_size(method) + OVERHEAD_BYTES;
	}
	release(jvmti, lines);
	release(jvmti, signature);
	release(jvmti, name);
}

/* `name` ends in a semicolon. */
static struct named_class *create_class(const char *name, const char *file)
{
	size_t name_size = (size_t)((address_in(name) ?: strchrnul(name, ';')) - name);
	struct named_class head = { .name_size = name_size < MAX_TEXT ? name_size : MAX_TEXT,
				    .file_size = (uint16_t)strnlen(file, MAX_TEXT) };
	size_t size = sizeof(head) + head.name_size + head.file_size;
	struct named_class *class = malloc(size);

	if (!class)
		return NULL;
	*class = head;
	class->memory = size + OVERHEAD_BYTES;
	memcpy(mempcpy(class->bytes, name, head.name_size), file, head.file_size);
	return class;
}

/* A host's pending exception must survive, and NewWeakGlobalRef must not add one. */
static jweak watch(JNIEnv *jni, jclass class)
{
	if ((*jni)->ExceptionCheck(jni))
		return NULL;

	jweak weak = (*jni)->NewWeakGlobalRef(jni, class);

	if (!weak)
		(*jni)->ExceptionClear(jni);
	return weak;
}

struct named_class *named_describe(jvmtiEnv *jvmti, JNIEnv *jni, jclass class, const jmethodID *ids,
				   size_t count)
{
	char *signature, *file = NULL;

	if ((*jvmti)->GetClassSignature(jvmti, class, &signature, NULL) != JVMTI_ERROR_NONE)
		return NULL;
	(*jvmti)->GetSourceFileName(jvmti, class, &file);

	const char *name = signature + 1; /* after the L */
	struct named_class *named = create_class(name, file ? file : "");

	if (named)
		named->class = watch(jni, class);
	for (size_t i = 0; named && i < count; i++)
		add_method(jvmti, named, name, ids[i]);
	release(jvmti, file);
	release(jvmti, signature);
	return named;
}

void named_free(JNIEnv *jni, struct named_class *class)
{
	for (struct named_method *method = class->methods, *next; method; method = next) {
		next = method->next;
		free(method);
	}
	if (class->class)
		(*jni)->DeleteWeakGlobalRef(jni, class->class);
	free(class);
}
