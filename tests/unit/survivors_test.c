/* With a JVM of our own making, in which an object is a flag that says whether it is alive. */
#include "jvm/survivors.h"
#include "tests/unit/unit.h"

enum {
	OBJECTS = 20 * SURVIVORS_SLOTS
};

static bool alive[OBJECTS], sentinels[8];
static uint32_t tickets[OBJECTS];
static size_t sentinel_count;
static long references;

static jweak new_weak(JNIEnv *jni, jobject object)
{
	(void)jni;
	references++;
	return object;
}

static void delete_weak(JNIEnv *jni, jweak object)
{
	(void)jni;
	(void)object;
	references--;
}

static jboolean is_dead(JNIEnv *jni, jobject object, jobject null)
{
	(void)jni;
	(void)null;
	return !*(bool *)object;
}

static jbyteArray new_sentinel(JNIEnv *jni, jsize length)
{
	(void)jni;
	(void)length;
	sentinels[sentinel_count] = true;
	return (jbyteArray)&sentinels[sentinel_count++];
}

static jboolean never_throws(JNIEnv *jni)
{
	(void)jni;
	return JNI_FALSE;
}

static JNIEnv jni = &(const struct JNINativeInterface_){ .NewWeakGlobalRef = new_weak,
							 .DeleteWeakGlobalRef = delete_weak,
							 .IsSameObject = is_dead,
							 .NewByteArray = new_sentinel,
							 .ExceptionCheck = never_throws };

static void allocate(size_t object, double bytes)
{
	alive[object] = true;
	tickets[object] = survivors_add(&jni, (struct sampled_object){ (jobject)&alive[object],
								       (uint64_t)bytes,
								       .weight = { 1, bytes } });
}

static void pause_and_sweep(bool collects)
{
	for (size_t i = 0; collects && i < sentinel_count; i++)
		sentinels[i] = false;
	survivors_note_pause();
	survivors_sweep(&jni);
}

static double bytes_in_use(size_t object)
{
	struct weight weight;

	return survivors_weigh(tickets[object], &weight) ? weight.bytes : 0;
}

START_TEST(an_object_is_in_use_from_its_first_collection_to_its_last)
{
	allocate(0, 100);
	pause_and_sweep(false);
	ck_assert_double_eq(bytes_in_use(0), 0);
	pause_and_sweep(true);
	allocate(1, 100);
	ck_assert_double_eq(bytes_in_use(0), 100);
	ck_assert_double_eq(bytes_in_use(1), 0);
	alive[0] = false;
	pause_and_sweep(true);
	ck_assert_double_eq(bytes_in_use(0), 0);
	ck_assert_double_eq(bytes_in_use(1), 100);
	ck_assert_int_eq(references, 1);
}
END_TEST

START_TEST(more_objects_than_slots_keep_their_weights)
{
	double early = 0, late = 0;

	for (size_t object = 0; object < OBJECTS; object++)
		allocate(object, object < OBJECTS / 2 ? 100 : 300);
	ck_assert_int_le(references, SURVIVORS_SLOTS);
	pause_and_sweep(true);
	for (size_t object = 0; object < OBJECTS; object++)
		*(object < OBJECTS / 2 ? &early : &late) += bytes_in_use(object);
	ck_assert_double_eq_tol(early / (100.0 * OBJECTS / 2), 1, 0.12);
	ck_assert_double_eq_tol(late / (300.0 * OBJECTS / 2), 1, 0.05);
	survivors_forget_all(&jni);
	ck_assert_int_eq(references, 0);
}
END_TEST

START_TEST(what_is_kept_alive_is_bounded_and_stands_for_the_rest)
{
	static const struct {
		uint64_t size;
		long followed;
	} kinds[] = { { 100, 100 }, { 1000, 3 } };
	double total = 0;

	survivors_set_bound((struct survivors_bound){
		.bytes = 10000, .paged_over = 500, .paged_up_to = 2000, .pages = 3 });
	for (size_t object = 0; object < 1000; object++)
		allocate(object, (double)kinds[_i].size);
	ck_assert_int_eq(references - (long)sentinel_count, kinds[_i].followed);
	pause_and_sweep(true);
	for (size_t object = 0; object < 1000; object++)
		total += bytes_in_use(object);
	ck_assert_double_eq_tol(total, 1000.0 * (double)kinds[_i].size, 1);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, what_is_kept_alive_is_bounded_and_stands_for_the_rest, 0, 2);
	tcase_add_test(tests, an_object_is_in_use_from_its_first_collection_to_its_last);
	tcase_add_test(tests, more_objects_than_slots_keep_their_weights);
}
