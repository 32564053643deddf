/* JVMTI does not list virtual threads, and hearing of each as it starts would slow them all and
 * miss those older than an attach. So they are found as the JDK's thread dump finds them. */
#include "jvm/virtual.h"

#include "jvm/env.h"
#include "jvm/lookup.h"
#include "jvm/unmounted.h"
#include "platform/os/clock.h"
#include "platform/os/pace.h"
#include "platform/os/random.h"
#include "sampler/safepoints.h"
#include "sampler/slots.h"

#include <stdatomic.h>
#include <sys/param.h>

enum {
	SUBSET = 32,
	/* Rounds take about one part in this many of a CPU. */
	REST_FACTOR = 50,
	MAX_NESTING = 256,
	LOCAL_REFERENCES = 16,
};

#define CONTAINER "jdk/internal/vm/ThreadContainer"
#define LOOK_FOR_FIRST_THREAD (50 * MILLISECOND)

static struct {
	jclass virtual_thread, containers, object;
	jmethodID root, threads, children, to_array;
	jfieldID carrier;
} java;

static _Atomic jfieldID id_field;
static struct env plain_env;

/* By the number of its slot, each thread that has begun a span while they were sampled. */
static _Atomic(jobjectArray) in_spans;
static atomic_bool is_sampling;

/* Takes the threads of one container. */
typedef void threads_fn(JNIEnv *jni, jobjectArray threads, jsize count, void *context);

/* A uniform choice among the threads seen so far. */
struct subset {
	jobjectArray chosen;
	uint64_t seen;
};

static jfieldID find_id_field(JNIEnv *jni)
{
	if (!id_field)
		id_field = lookup_field(jni, lookup_class(jni, "java/lang/Thread"), "tid", "J");
	return id_field;
}

uint64_t virtual_id_of(JNIEnv *jni, jthread thread)
{
	return find_id_field(jni) ? (uint64_t)(*jni)->GetLongField(jni, thread, id_field) : 0;
}

/* FindClass would initialise it, which creates the scheduler before the program has set it up. */
static jclass find_without_initialising(JNIEnv *jni, const char *name)
{
	jclass class = lookup_class(jni, "java/lang/Class");
	jmethodID for_name = lookup_static_method(
		jni, class, "forName",
		"(Ljava/lang/String;ZLjava/lang/ClassLoader;)Ljava/lang/Class;");
	jstring text = (*jni)->NewStringUTF(jni, name);

	if (lookup_threw(jni) || !for_name)
		return NULL;

	jclass found = (*jni)->CallStaticObjectMethod(jni, class, for_name, text, JNI_FALSE, NULL);

	return lookup_threw(jni) ? NULL : (*jni)->NewGlobalRef(jni, found);
}

static bool has_virtual_threads(jvmtiEnv *jvmti, JNIEnv *jni)
{
	jint status = 0;

	if (!java.virtual_thread)
		java.virtual_thread = find_without_initialising(jni, "java.lang.VirtualThread");
	if (java.virtual_thread)
		(*jvmti)->GetClassStatus(jvmti, java.virtual_thread, &status);
	return status & JVMTI_CLASS_STATUS_INITIALIZED;
}

static void note_offsets(JNIEnv *jni)
{
	if (!hotspot_reached(HOTSPOT_OBJECTS))
		return;
	hotspot.heap.virtual_carrier = lookup_offset_of(java.carrier);
	hotspot.heap.virtual_continuation = lookup_offset_of(
		lookup_field(jni, java.virtual_thread, "cont", "Ljdk/internal/vm/Continuation;"));
}

static bool find_containers(JNIEnv *jni)
{
	if (!java.object) {
		jclass container = lookup_class(jni, CONTAINER);

		java.object = lookup_lasting_class(jni, "java/lang/Object");
		java.containers = lookup_lasting_class(jni, CONTAINER "s");
		java.root = lookup_static_method(jni, java.containers, "root", "()L" CONTAINER ";");
		java.threads =
			lookup_method(jni, container, "threads", "()Ljava/util/stream/Stream;");
		java.children =
			lookup_method(jni, container, "children", "()Ljava/util/stream/Stream;");
		java.to_array = lookup_method(jni, lookup_class(jni, "java/util/stream/Stream"),
					      "toArray", "()[Ljava/lang/Object;");
		java.carrier = lookup_field(jni, java.virtual_thread, "carrierThread",
					    "Ljava/lang/Thread;");
		note_offsets(jni);
	}
	return java.object && java.root && java.threads && java.children && java.to_array &&
	       java.carrier && find_id_field(jni);
}

/* What one of a container's streams holds. */
static jsize list(JNIEnv *jni, jobject container, jmethodID method, jobjectArray *items)
{
	jobject stream = (*jni)->CallObjectMethod(jni, container, method);

	if (lookup_threw(jni))
		return 0;
	*items = (*jni)->CallObjectMethod(jni, stream, java.to_array);
	return lookup_threw(jni) ? 0 : (*jni)->GetArrayLength(jni, *items);
}

/* For one more thread; SUBSET if it is not chosen. */
static jsize draw_place(struct subset *subset)
{
	uint64_t place = subset->seen++;

	if (place >= SUBSET)
		place = (uint64_t)(random_fraction() * (double)subset->seen);
	return (jsize)MIN(place, SUBSET);
}

/* A container lists its platform threads first. Those would crowd the virtual ones out. */
static jsize count_platform_threads(JNIEnv *jni, jobjectArray threads, jsize count)
{
	for (jsize i = 0; i < count; i++) {
		jthread thread = (*jni)->GetObjectArrayElement(jni, threads, i);
		bool is_virtual = (*jni)->IsInstanceOf(jni, thread, java.virtual_thread);

		(*jni)->DeleteLocalRef(jni, thread);
		if (is_virtual)
			return i;
	}
	return count;
}

static void consider_threads(JNIEnv *jni, jobjectArray threads, jsize count, void *context)
{
	struct subset *subset = context;

	for (jsize i = count_platform_threads(jni, threads, count); i < count; i++) {
		jsize place = draw_place(subset);

		if (place >= SUBSET)
			continue;

		jthread thread = (*jni)->GetObjectArrayElement(jni, threads, i);

		(*jni)->SetObjectArrayElement(jni, subset->chosen, place, thread);
		(*jni)->DeleteLocalRef(jni, thread);
	}
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as executors and scopes nest, up to MAX_NESTING. */
static void list_tree(JNIEnv *jni, jobject container, threads_fn *take, void *context,
		      unsigned nesting)
{
	jobjectArray threads = NULL, children;

	if (nesting > MAX_NESTING || (*jni)->PushLocalFrame(jni, LOCAL_REFERENCES) != JNI_OK) {
		lookup_threw(jni);
		return;
	}

	jsize count = list(jni, container, java.threads, &threads);

	take(jni, threads, count, context);
	for (jsize i = list(jni, container, java.children, &children); i-- > 0;) {
		jobject child = (*jni)->GetObjectArrayElement(jni, children, i);

		list_tree(jni, child, take, context, nesting + 1);
		(*jni)->DeleteLocalRef(jni, child);
	}
	(*jni)->PopLocalFrame(jni, NULL);
}

static void list_threads(JNIEnv *jni, threads_fn *take, void *context)
{
	jobject root = (*jni)->CallStaticObjectMethod(jni, java.containers, java.root);

	if (!lookup_threw(jni))
		list_tree(jni, root, take, context, 0);
}

static bool can_list(JNIEnv *jni)
{
	return env_switch(&plain_env, jni, true) && has_virtual_threads(plain_env.jvmti, jni) &&
	       find_containers(jni);
}

struct visitor {
	virtual_visit_fn *visit;
	void *context;
};

static void visit_threads(JNIEnv *jni, jobjectArray threads, jsize count, void *context)
{
	const struct visitor *visitor = context;

	for (jsize i = 0; i < count && (*jni)->PushLocalFrame(jni, LOCAL_REFERENCES) == JNI_OK;
	     i++) {
		jthread thread = (*jni)->GetObjectArrayElement(jni, threads, i);

		if ((*jni)->IsInstanceOf(jni, thread, java.virtual_thread))
			visitor->visit(jni, thread, visitor->context);
		(*jni)->PopLocalFrame(jni, NULL);
	}
	lookup_threw(jni);
}

void virtual_for_each(JNIEnv *jni, virtual_visit_fn *visit, void *context)
{
	if (can_list(jni))
		list_threads(jni, visit_threads, &(struct visitor){ visit, context });
}

bool virtual_is_unmounted(JNIEnv *jni, jthread thread)
{
	if (!(*jni)->IsInstanceOf(jni, thread, java.virtual_thread))
		return false;

	jthread carrier = (*jni)->GetObjectField(jni, thread, java.carrier);

	(*jni)->DeleteLocalRef(jni, carrier);
	return !carrier;
}

jthread virtual_in_span(JNIEnv *jni, const struct slot *slot)
{
	if (!in_spans || !slot || slot->number > SLOTS_WATCHED || relaxed_load(slot->tid) ||
	    !spans_print(slot))
		return NULL;

	jthread thread = (*jni)->GetObjectArrayElement(jni, in_spans, (jsize)slot->number);

	if (thread && virtual_id_of(jni, thread) == relaxed_load(slot->holder))
		return thread;
	(*jni)->DeleteLocalRef(jni, thread);
	return NULL;
}

/* The time that a round stands for. */
struct round {
	uint64_t number, elapsed_ns, paused_ns, interval_ns;
	bool is_of_spans;
};

/* No round is held during a pause. A thread that was mounted then has had that time already. */
static uint64_t time_in_span(const struct round *round, const struct slot *slot)
{
	static uint64_t last_rounds[SLOTS_WATCHED + 1];
	bool was_unmounted = last_rounds[slot->number] + 1 == round->number;

	last_rounds[slot->number] = round->number;
	return round->elapsed_ns - (was_unmounted ? 0 : MIN(round->paused_ns, round->elapsed_ns));
}

static void record_subset(JNIEnv *jni, const struct subset *subset, const struct round *round)
{
	jsize count = (jsize)MIN(subset->seen, SUBSET);

	for (jsize i = 0; i < count; i++) {
		jthread thread = (*jni)->GetObjectArrayElement(jni, subset->chosen, i);
		const struct slot *slot = slots_of(virtual_id_of(jni, thread));
		jthread same = virtual_in_span(jni, slot);

		if (round->is_of_spans == (same != NULL) && virtual_is_unmounted(jni, thread)) {
			uint64_t time_ns = same && subset->seen <= SUBSET
						   ? time_in_span(round, slot)
						   : round->elapsed_ns;
			uint32_t intervals = (uint32_t)random_round((double)subset->seen / count *
								    (double)time_ns /
								    (double)round->interval_ns);

			if (intervals)
				unmounted_record(
					plain_env.jvmti, jni, thread,
					(struct sample_header){ .count = intervals,
								.amount = intervals *
									  round->interval_ns });
		}
		(*jni)->DeleteLocalRef(jni, same);
		(*jni)->DeleteLocalRef(jni, thread);
	}
}

static void consider_those_in_spans(JNIEnv *jni, struct subset *subset)
{
	for (uint32_t number = slots_watched(); number > 0; number--) {
		jthread thread = virtual_in_span(jni, slots_at(number));
		jsize place = thread ? draw_place(subset) : SUBSET;

		if (place < SUBSET)
			(*jni)->SetObjectArrayElement(jni, subset->chosen, place, thread);
		if (thread)
			(*jni)->DeleteLocalRef(jni, thread);
	}
}

/* Those that are in a span have a series of their own, which needs no listing of all the others. */
static struct series {
	struct pace pace;
	uint64_t due_ns, rounds, paused_ns;
} series[2];

static jobjectArray new_lasting_array(JNIEnv *jni, jsize length)
{
	jobjectArray array = (*jni)->NewObjectArray(jni, length, java.object, NULL);

	return lookup_threw(jni) ? NULL : (*jni)->NewGlobalRef(jni, array);
}

/* Returns when it is next due. */
static uint64_t sample_if_due(JNIEnv *jni, uint64_t interval_ns, bool is_of_spans)
{
	struct series *own = &series[is_of_spans];

	if (clock_ns(CLOCK_MONOTONIC) < own->due_ns)
		return own->due_ns;

	uint64_t paused_ns = safepoints_paused_ns();
	struct round round = { ++own->rounds, pace_begin(&own->pace), paused_ns - own->paused_ns,
			       interval_ns, is_of_spans };
	struct subset subset = { .chosen = (*jni)->NewObjectArray(jni, SUBSET, java.object, NULL) };

	own->paused_ns = paused_ns;
	if (!lookup_threw(jni) && round.elapsed_ns) {
		if (is_of_spans)
			consider_those_in_spans(jni, &subset);
		else
			list_threads(jni, consider_threads, &subset);
		record_subset(jni, &subset, &round);
	}
	own->due_ns = pace_end(&own->pace, interval_ns, REST_FACTOR) + clock_ns(CLOCK_MONOTONIC);
	return own->due_ns;
}

uint64_t virtual_sample(JNIEnv *jni, uint64_t interval_ns)
{
	is_sampling = interval_ns;
	if (!interval_ns || !can_list(jni)) {
		series[0] = series[1] = (struct series){ 0 };
		return MAX(interval_ns, LOOK_FOR_FIRST_THREAD);
	}
	if (!in_spans)
		in_spans = new_lasting_array(jni, SLOTS_WATCHED + 1);

	uint64_t due_ns = sample_if_due(jni, interval_ns, false);

	if (relaxed_load(slot_table.has_virtual_threads)) {
		uint64_t spans_due_ns = sample_if_due(jni, interval_ns, true);

		due_ns = MIN(due_ns, spans_due_ns);
	}
	unmounted_sample_holders(plain_env.jvmti, jni, interval_ns);

	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	/* A holder may be wanted in any interval. */
	return MIN(MAX(due_ns, now_ns) - now_ns, 2 * interval_ns);
}

static void keep_under_slot(JNIEnv *jni, uint64_t span, bool has_begun)
{
	uint32_t number = spans_slot_if_outermost(span);
	jthread thread = NULL;

	if (!number || number > SLOTS_WATCHED)
		return;
	if (has_begun)
		(*plain_env.jvmti)->GetCurrentThread(plain_env.jvmti, &thread);
	(*jni)->SetObjectArrayElement(jni, in_spans, (jsize)number, thread);
}

void virtual_after_span_begins(JNIEnv *jni, uint64_t span)
{
	if (in_spans && is_sampling)
		keep_under_slot(jni, span, true);
}

void virtual_before_span_ends(JNIEnv *jni, uint64_t thread, uint64_t span)
{
	if (in_spans)
		keep_under_slot(jni, spans_if_last(thread, span), false);
}

static void JNICALL on_thread_end(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread)
{
	(void)jvmti;
	labels_clear(virtual_id_of(jni, thread));
}

void virtual_prepare_labels(JNIEnv *jni)
{
	static struct env env = {
		.capabilities = CAN_SUPPORT_VIRTUAL_THREADS,
		.listeners = { { .event = ENV_VIRTUAL_THREAD_END, .callback = on_thread_end } },
	};
	static atomic_bool is_prepared;

	if (!is_prepared && !atomic_exchange(&is_prepared, true) && find_id_field(jni))
		env_switch(&env, jni, true);
}
