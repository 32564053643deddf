/* The table of jmethodIDs, over a pretended JVM in which class n has one method, whose id is n. */
#include "asgct/method_ids.h"
#include "consumer/methods.h"
#include "platform/base/array.h"
#include "tests/unit/unit.h"
#include "walker/hotspot/layout.h"
#include "walker/java_trace.h"
#include "walker/tables.h"

#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct methods known;

static const jvmtiLineNumberEntry lines[] = {
	{ 0, 10 }, { 5, 11 }, { 400, 65000 }, { 65000, 3 }, { 36, 18 }, { 67, 25 },
};
static const char *class_signature = "Lcom/acme/Shop;", *method_name = "sell";
static uintptr_t unloaded_below;
static time_t skipped_seconds;

int clock_gettime(clockid_t clock, struct timespec *now)
{
	int result = (int)syscall(SYS_clock_gettime, clock, now);

	now->tv_sec += skipped_seconds;
	return result;
}

#pragma GCC diagnostic ignored "-Wunused-parameter"

static void *copy_of(const void *bytes, size_t size)
{
	void *copy = malloc(size);

	ck_assert_ptr_nonnull(copy);
	return memcpy(copy, bytes, size);
}

static jvmtiError deallocate(jvmtiEnv *env, unsigned char *memory)
{
	free(memory);
	return JVMTI_ERROR_NONE;
}

static jvmtiError get_methods(jvmtiEnv *env, jclass class, jint *count, jmethodID **ids)
{
	*count = 1;
	*ids = copy_of(&class, sizeof(jmethodID));
	return JVMTI_ERROR_NONE;
}

static jvmtiError get_signature(jvmtiEnv *env, jclass class, char **signature, char **generic)
{
	*signature = strdup(class_signature);
	return JVMTI_ERROR_NONE;
}

static jvmtiError get_file(jvmtiEnv *env, jclass class, char **file)
{
	*file = strdup("Shop.java");
	return JVMTI_ERROR_NONE;
}

static jvmtiError get_name(jvmtiEnv *env, jmethodID id, char **name, char **type, char **generic)
{
	*name = strdup(method_name);
	*type = strdup("()V");
	return JVMTI_ERROR_NONE;
}

static jvmtiError get_modifiers(jvmtiEnv *env, jmethodID id, jint *modifiers)
{
	*modifiers = 0;
	return JVMTI_ERROR_NONE;
}

static jvmtiError get_lines(jvmtiEnv *env, jmethodID id, jint *count, jvmtiLineNumberEntry **table)
{
	*count = ARRAY_COUNT(lines);
	*table = copy_of(lines, sizeof(lines));
	return JVMTI_ERROR_NONE;
}

static jboolean no_exception(JNIEnv *env)
{
	return false;
}

static jweak new_weak(JNIEnv *env, jobject class)
{
	return class;
}

static void delete_weak(JNIEnv *env, jweak class)
{
}

static jboolean is_cleared(JNIEnv *env, jobject class, jobject null)
{
	return (uintptr_t) class < unloaded_below;
}

static void load_class(uintptr_t number)
{
	static const struct jvmtiInterface_1_ jvmti_functions = {
		.Deallocate = deallocate,
		.GetClassMethods = get_methods,
		.GetClassSignature = get_signature,
		.GetSourceFileName = get_file,
		.GetMethodName = get_name,
		.GetMethodModifiers = get_modifiers,
		.GetLineNumberTable = get_lines,
	};
	static const struct JNINativeInterface_ jni_functions = {
		.ExceptionCheck = no_exception,
		.NewWeakGlobalRef = new_weak,
		.DeleteWeakGlobalRef = delete_weak,
		.IsSameObject = is_cleared,
	};
	jvmtiEnv jvmti = &jvmti_functions;
	JNIEnv jni = &jni_functions;

	method_ids_name_class(&jvmti, &jni, (jclass)number, true);
}

static const struct method *learn(uintptr_t id)
{
	const struct method_copy *copy = method_ids_find(id);

	ck_assert_ptr_nonnull(copy);
	return methods_learn(&known, copy);
}

START_TEST(names_and_lines_reach_the_consumer)
{
	hotspot.blob.varint_bias = (unsigned)_i;
	load_class(1);

	const struct method *method = learn(1);

	ck_assert_str_eq(method->name, "com.acme.Shop.sell");
	ck_assert_str_eq(method->file, "com/acme/Shop.java");
	ck_assert(!method->hidden);
	for (size_t i = 0; i < ARRAY_COUNT(lines); i++)
		ck_assert_int_eq(methods_line_of(method, (int)lines[i].start_location + 1),
				 lines[i].line_number);
	ck_assert(!method_ids_take_missed());
	ck_assert_ptr_null(method_ids_find(0));
	ck_assert_ptr_null(method_ids_find(2));
	ck_assert(method_ids_take_missed());
}
END_TEST

START_TEST(lambdas_are_hidden_and_lose_their_numbers)
{
	static const char *const spellings[] = { "Lcom/acme/Shop$$Lambda$12/791452441;",
						 "Lcom/acme/Shop$$Lambda$7.0x0000000800c00a08;",
						 "Lcom/acme/Shop$$Lambda.0x00007f1c04000a00;" };

	class_signature = spellings[_i];
	load_class(1);
	ck_assert_str_eq(learn(1)->name, "com.acme.Shop$$Lambda.sell");
	ck_assert(learn(1)->hidden);
}
END_TEST

START_TEST(reused_id_takes_the_new_name)
{
	load_class(1);
	learn(1);
	method_name = "buy";
	load_class(1);
	ck_assert_str_eq(learn(1)->name, "com.acme.Shop.buy");
}
END_TEST

START_TEST(full_table_refuses_until_unloaded_classes_leave)
{
	static char long_name[1000];
	const uintptr_t count = 50000;

	method_name = memset(long_name, 'x', sizeof(long_name) - 1);
	for (uintptr_t number = 1; number <= count; number++)
		load_class(number);
	ck_assert_ptr_nonnull(method_ids_find(count / 2));
	ck_assert_ptr_null(method_ids_find(count));

	/* The first sweep only notes them, for samples that are still on their way. */
	unloaded_below = count / 2;
	skipped_seconds += 10;
	load_class(count);
	ck_assert_ptr_nonnull(method_ids_find(1));
	skipped_seconds += 10;
	load_class(count);
	ck_assert_ptr_null(method_ids_find(1));
	ck_assert_ptr_nonnull(method_ids_find(count / 2));
	ck_assert_ptr_nonnull(method_ids_find(count));
}
END_TEST

START_TEST(frames_that_do_not_fit_end_in_a_mark)
{
	const jvmtiFrameInfo frames[] = { { (jmethodID)7, 3 }, { (jmethodID)8, -1 } };
	uint64_t words[4];
	struct trace trace = { .at = words, .end = words + ARRAY_COUNT(words) };

	method_ids_put_frames(&trace, frames, ARRAY_COUNT(frames));
	ck_assert_ptr_eq(trace.at, words + 3);
	ck_assert_uint_eq(words[0], trace_word(TRACE_METHOD_ID, 3));
	ck_assert_uint_eq(words[1], 7);
	ck_assert_uint_eq(words[2], trace_word(TRACE_MARK, MARK_TRUNCATED));
}
END_TEST

void unit_add_tests(TCase *tests)
{
	static struct walker_tables tables;

	walker_tables_use(&tables, NULL);
	tcase_add_loop_test(tests, names_and_lines_reach_the_consumer, 0, 2);
	tcase_add_loop_test(tests, lambdas_are_hidden_and_lose_their_numbers, 0, 3);
	tcase_add_test(tests, reused_id_takes_the_new_name);
	tcase_add_test(tests, full_table_refuses_until_unloaded_classes_leave);
	tcase_add_test(tests, frames_that_do_not_fit_end_in_a_mark);
}
