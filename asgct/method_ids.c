#include "asgct/method_ids.h"

#include "asgct/named.h"
#include "platform/base/array.h"
#include "platform/base/map.h"
#include "platform/os/clock.h"
#include "platform/os/log.h"
#include "walker/java_trace.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum {
	MAX_MEGABYTES = 48
};

/* An unloaded class stays for this long, so that the samples in the rings still find it. */
#define SWEEP_PERIOD (3 * SECOND)

static struct {
	/* Never held across a call into the JVM, which may stop the thread for good at exit. */
	pthread_mutex_t lock;
	struct map methods; /* by id */
	struct named_class *classes;
	size_t memory;
	uint64_t serial, swept_at_ns;
	bool was_full;
	atomic_bool missed;
} table = { .lock = PTHREAD_MUTEX_INITIALIZER };

void method_ids_prepare(jvmtiEnv *jvmti)
{
	/* One at a time: a VM that is already running may refuse either. */
	(*jvmti)->AddCapabilities(jvmti, &(jvmtiCapabilities){ .can_get_line_numbers = 1 });
	(*jvmti)->AddCapabilities(jvmti, &(jvmtiCapabilities){ .can_get_source_file_name = 1 });
}

static void forget(JNIEnv *jni, struct named_class *class)
{
	pthread_mutex_lock(&table.lock);
	for (struct named_method *method = class->methods; method; method = method->next)
		if (map_get(&table.methods, (uintptr_t)method->id) == method)
			map_remove(&table.methods, (uintptr_t)method->id);
	table.memory -= class->memory;
	pthread_mutex_unlock(&table.lock);
	named_free(jni, class);
}

/* The list becomes the caller's, so that it can be gone through without the lock. */
static struct named_class *take_classes_if_due(void)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
	struct named_class *classes = NULL;

	pthread_mutex_lock(&table.lock);
	if (now_ns >= table.swept_at_ns + SWEEP_PERIOD) {
		table.swept_at_ns = now_ns;
		classes = table.classes;
		table.classes = NULL;
	}
	pthread_mutex_unlock(&table.lock);
	return classes;
}

static void sweep(JNIEnv *jni)
{
	struct named_class *kept = take_classes_if_due(), **link = &kept;

	while (*link) {
		struct named_class *class = *link;

		if (class->unloaded) {
			*link = class->next;
			forget(jni, class);
		} else {
			class->unloaded =
				class->class && (*jni)->IsSameObject(jni, class->class, NULL);
			link = &class->next;
		}
	}
	pthread_mutex_lock(&table.lock);
	*link = table.classes;
	table.classes = kept;
	pthread_mutex_unlock(&table.lock);
}

/* A VM may reuse the id of an unloaded method, so a newer name replaces an older. */
static bool insert(struct named_class *class)
{
	pthread_mutex_lock(&table.lock);

	bool fits = table.memory + class->memory <= (size_t)MAX_MEGABYTES << 20;
	bool is_news = !fits && !table.was_full;

	for (struct named_method *method = class->methods; method; method = method->next)
		if (!fits || !map_put(&table.methods, (uintptr_t)method->id, method))
			map_remove(&table.methods, (uintptr_t)method->id);
	if (fits) {
		class->serial = ++table.serial;
		class->next = table.classes;
		table.classes = class;
		table.memory += class->memory;
	}
	table.was_full |= !fits;
	pthread_mutex_unlock(&table.lock);
	if (is_news)
		log_line("method names have reached %d MiB: further methods show as [unknown]",
			 MAX_MEGABYTES);
	return fits;
}

static void name_methods(jvmtiEnv *jvmti, JNIEnv *jni, jclass class, const jmethodID *ids,
			 size_t count)
{
	struct named_class *named = named_describe(jvmti, jni, class, ids, count);

	if (!(*jni)->ExceptionCheck(jni))
		sweep(jni);
	if (named && !insert(named))
		named_free(jni, named);
}

static bool is_named(jmethodID id)
{
	pthread_mutex_lock(&table.lock);

	bool named = map_get(&table.methods, (uintptr_t)id);

	pthread_mutex_unlock(&table.lock);
	return named;
}

void method_ids_name_class(jvmtiEnv *jvmti, JNIEnv *jni, jclass class, bool is_new)
{
	size_t wanted = 0;
	jmethodID *ids;
	jint count;

	if ((*jvmti)->GetClassMethods(jvmti, class, &count, &ids) != JVMTI_ERROR_NONE)
		return;
	for (jint i = 0; i < count; i++)
		if (is_new || !is_named(ids[i]))
			ids[wanted++] = ids[i];
	if (wanted > 0)
		name_methods(jvmti, jni, class, ids, wanted);
	(*jvmti)->Deallocate(jvmti, (unsigned char *)ids);
}

void method_ids_name_frames(jvmtiEnv *jvmti, JNIEnv *jni, const jvmtiFrameInfo *frames,
			    size_t count)
{
	for (size_t i = 0; i < count; i++) {
		jmethodID id = frames[i].method;
		jclass class;

		if (id && !is_named(id) &&
		    (*jvmti)->GetMethodDeclaringClass(jvmti, id, &class) == JVMTI_ERROR_NONE) {
			name_methods(jvmti, jni, class, &id, 1);
			(*jni)->DeleteLocalRef(jni, class);
		}
	}
}

void method_ids_put_frames(struct trace *trace, const jvmtiFrameInfo *frames, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		/* Keep a word for the closing mark. */
		if (trace->end - trace->at <= TRACE_METHOD_ID_WORDS) {
			trace_put(trace, TRACE_MARK, MARK_TRUNCATED);
			return;
		}
		trace_write_method_id(trace_reserve(trace, TRACE_METHOD_ID_WORDS),
				      (uintptr_t)frames[i].method, (int)frames[i].location);
	}
}

/* Modified UTF-8 spells out UTF-16 units, one by one. */
static const uint8_t *read_unit(const uint8_t *at, uint16_t *unit)
{
	*unit = *at < 0x80 ? *at : *at & 0x1f;
	while ((*++at & 0xc0) == 0x80)
		*unit = (uint16_t)(*unit << 6 | (*at & 0x3f));
	return at;
}

void method_ids_put_thread_name(struct trace *trace, const char *name)
{
	uint16_t units[TRACE_NAME_MAX / sizeof(uint16_t)];
	size_t count = 0;

	for (const uint8_t *at = (const uint8_t *)name; at && *at && count < ARRAY_COUNT(units);)
		at = read_unit(at, &units[count++]);

	/* As a virtual thread's, the name is not remembered under the sample's tid. */
	struct trace_name item = { (uint16_t)(count * sizeof(*units)), true, true };
	uint64_t *words = count ? trace_reserve(trace, 1 + trace_words_for(item.size)) : NULL;

	if (words) {
		words[0] = trace_name_word(item);
		memcpy(words + 1, units, item.size);
	}
}

static const struct method_copy *copy_of(const struct named_method *method)
{
	static struct method_copy *copy;
	const struct named_class *class = method->class;
	size_t texts_size = (size_t)method->name_size + method->signature_size;
	size_t size = sizeof(struct method_copy) + class->name_size + texts_size +
		      class->file_size + method->lines_size;

	free(copy);
	copy = malloc(size);
	if (!copy)
		return NULL;
	*copy = (struct method_copy){
		.print = { .method = (uintptr_t)method->id, .name_hashes = class->serial },
		.class_size = class->name_size,
		.name_size = method->name_size,
		.signature_size = method->signature_size,
		.file_size = class->file_size,
		.lines_size = method->lines_size,
		.native = method->native,
		.hidden = method->hidden,
	};

	char *out = mempcpy(copy->bytes, class->bytes, class->name_size);

	out = mempcpy(out, method->bytes, texts_size);
	out = mempcpy(out, class->bytes + class->name_size, class->file_size);
	memcpy(out, method->bytes + texts_size, method->lines_size);
	return copy;
}

const struct method_copy *method_ids_find(uintptr_t id)
{
	pthread_mutex_lock(&table.lock);

	const struct named_method *method = id ? map_get(&table.methods, id) : NULL;
	const struct method_copy *copy = method ? copy_of(method) : NULL;

	pthread_mutex_unlock(&table.lock);
	if (!method)
		table.missed = true;
	return copy;
}

bool method_ids_take_missed(void)
{
	return atomic_exchange(&table.missed, false);
}
