/* JVMTI does not list virtual threads, and hearing of each as it starts would slow them all and
 * miss those older than an attach. So they are found as the JDK's thread dump finds them. */
#include "jvm/virtual.h"

#include "jvm/env.h"
#include "jvm/event_record.h"
#include "jvm/lookup.h"
#include "platform/os/clock.h"
#include "platform/os/pace.h"
#include "platform/os/random.h"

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

static void consider_threads(JNIEnv *jni, jobjectArray threads, jsize count, void *context)
{
	struct subset *subset = context;

	for (jsize i = 0; i < count; i++) {
		uint64_t place = subset->seen++;

		if (place >= SUBSET)
			place = (uint64_t)(random_fraction() * (double)subset->seen);
		if (place >= SUBSET)
			continue;

		jthread thread = (*jni)->GetObjectArrayElement(jni, threads, i);

		(*jni)->SetObjectArrayElement(jni, subset->chosen, (jsize)place, thread);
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

/* A platform thread, and one that is mounted, is sampled by a signal. */
static bool is_unmounted(JNIEnv *jni, jthread thread)
{
	if (!(*jni)->IsInstanceOf(jni, thread, java.virtual_thread))
		return false;

	jthread carrier = (*jni)->GetObjectField(jni, thread, java.carrier);

	(*jni)->DeleteLocalRef(jni, carrier);
	return !carrier;
}

static void record_thread(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, double intervals,
			  uint64_t interval_ns)
{
	struct sample_header header = { .event = EVENT_WALL,
					.count = (uint32_t)random_round(intervals) };
	struct slots_copy copy;
	jint state = 0;

	(*jvmti)->GetThreadState(jvmti, thread, &state);
	if (header.count == 0 || !(state & JVMTI_THREAD_STATE_ALIVE))
		return;
	header.amount = header.count * interval_ns;
	header.state = state & JVMTI_THREAD_STATE_RUNNABLE ? SAMPLE_STATE_RUNNING
		       : state & JVMTI_THREAD_STATE_BLOCKED_ON_MONITOR_ENTER
			       ? SAMPLE_STATE_BLOCKED
			       : SAMPLE_STATE_SLEEPING;
	slots_copy(virtual_id_of(jni, thread), 0, EVENT_WALL, &copy);
	event_record_other(jvmti, jni, header, &(struct other_thread){ thread, .copy = &copy });
}

static void sample_subset(jvmtiEnv *jvmti, JNIEnv *jni, uint64_t elapsed_ns, uint64_t interval_ns)
{
	struct subset subset = { .chosen = (*jni)->NewObjectArray(jni, SUBSET, java.object, NULL) };

	if (lookup_threw(jni))
		return;
	list_threads(jni, consider_threads, &subset);

	jsize count = (jsize)MIN(subset.seen, SUBSET);
	double intervals = (double)subset.seen * (double)elapsed_ns / (double)interval_ns;

	for (jsize i = 0; i < count; i++) {
		jthread thread = (*jni)->GetObjectArrayElement(jni, subset.chosen, i);

		if (is_unmounted(jni, thread))
			record_thread(jvmti, jni, thread, intervals / count, interval_ns);
		(*jni)->DeleteLocalRef(jni, thread);
	}
}

uint64_t virtual_sample(JNIEnv *jni, uint64_t interval_ns)
{
	static struct pace pace;

	if (!interval_ns)
		pace = (struct pace){ 0 };

	uint64_t elapsed_ns = interval_ns ? pace_begin(&pace) : 0;

	if (!interval_ns || !can_list(jni))
		return MAX(interval_ns, LOOK_FOR_FIRST_THREAD);
	if (elapsed_ns)
		sample_subset(plain_env.jvmti, jni, elapsed_ns, interval_ns);
	return pace_end(&pace, interval_ns, REST_FACTOR);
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
