#include "consumer/events/java_waiters.h"

#include "consumer/events/open_waits.h"
#include "jvm/event_record.h"
#include "jvm/locks.h"
#include "jvm/lookup.h"
#include "jvm/virtual.h"
#include "platform/base/map.h"
#include "platform/os/clock.h"
#include "platform/os/pace.h"
#include "sampler/sleepers.h"
#include "walker/java_frames.h"

#include <stdio.h>
#include <sys/param.h>

#define UNKNOWN_MONITOR "L[unknown monitor];"
/* In place of a thread's id. */
#define BEING_WRITTEN UINT64_MAX

enum {
	MONITORS = 1024,
	SIGNATURE_SIZE = 256,
	LOCAL_REFERENCES = 16,
};

/* By thread id, the class of the monitor that each thread last waited in or for. */
static _Atomic uint64_t monitor_threads[MONITORS];
static char monitor_classes[MONITORS][SIGNATURE_SIZE];

/* The polls of platform threads, or those of virtual threads. */
static struct series {
	struct pace pace;
	uint64_t due_ns, elapsed_ns;
	/* The ids of those that were found waiting, so that a wait is one contention. */
	struct map found, found_before;
	jvmtiEnv *jvmti;
} platform, virtual;

struct waiter {
	jvmtiEnv *jvmti;
	jthread thread;
	uint64_t id;
	struct open_wait *open; /* NULL if the wait is sampled */
	uint64_t since_ns, now_ns;
};

void java_waiters_note_monitor(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jobject monitor)
{
	uint64_t id = virtual_id_of(jni, thread);
	char *signature = NULL;

	(*jvmti)->GetClassSignature(jvmti, (*jni)->GetObjectClass(jni, monitor), &signature, NULL);
	if (atomic_exchange(&monitor_threads[id % MONITORS], BEING_WRITTEN) != BEING_WRITTEN) {
		bool fits = signature && strlen(signature) < SIGNATURE_SIZE;

		snprintf(monitor_classes[id % MONITORS], SIGNATURE_SIZE, "%s",
			 fits ? signature : UNKNOWN_MONITOR);
		monitor_threads[id % MONITORS] = id;
	}
	(*jvmti)->Deallocate(jvmti, (unsigned char *)signature);
}

static void name_monitor(uint64_t id, char signature[SIGNATURE_SIZE])
{
	bool is_known = monitor_threads[id % MONITORS] == id;

	memcpy(signature, monitor_classes[id % MONITORS], SIGNATURE_SIZE);
	atomic_thread_fence(memory_order_acquire);
	if (!is_known || monitor_threads[id % MONITORS] != id)
		memcpy(signature, UNKNOWN_MONITOR, sizeof(UNKNOWN_MONITOR));
}

static void name_lock(jvmtiEnv *jvmti, JNIEnv *jni, jobject lock, char signature[SIGNATURE_SIZE])
{
	char *name = NULL;

	(*jvmti)->GetClassSignature(jvmti, (*jni)->GetObjectClass(jni, lock), &name, NULL);
	snprintf(signature, SIGNATURE_SIZE, "%s", name ?: "");
	(*jvmti)->Deallocate(jvmti, (unsigned char *)name);
}

static jint state_of(const struct waiter *waiter)
{
	jint state = 0;

	(*waiter->jvmti)->GetThreadState(waiter->jvmti, waiter->thread, &state);
	return state;
}

static bool still_waits(void *context)
{
	const struct waiter *waiter = context;

	if (waiter->open)
		return open_waits_take(waiter->open, waiter->since_ns, waiter->now_ns);
	return state_of(waiter) &
	       (JVMTI_THREAD_STATE_BLOCKED_ON_MONITOR_ENTER | JVMTI_THREAD_STATE_PARKED);
}

/* Before JDK 16 JVMTI would stop the world for the stack. False unless this is HotSpot. */
static bool record_from_outside(JNIEnv *jni, struct waiter *waiter, struct sample_header header,
				const char *signature)
{
	static struct guard_copies copies;
	static jfieldID vm_thread;

	if (!java_frames_are_known())
		return false;
	if (!vm_thread)
		vm_thread = lookup_field(jni, lookup_class(jni, "java/lang/Thread"), "eetop", "J");
	if (!vm_thread)
		return false;

	struct sleeper sleeper = { .copies = &copies,
				   .java_thread = (uintptr_t)(*jni)->GetLongField(
					   jni, waiter->thread, vm_thread) };

	header.tid = (uint32_t)thread_list_tid(&copies, sleeper.java_thread);

	uint64_t cpu_ns = header.tid ? clock_ns(clock_of_thread((pid_t)header.tid)) : 0;

	if (cpu_ns && still_waits(waiter))
		sleepers_record_if_still(header, signature, &sleeper, &cpu_ns);
	return true;
}

/* False if the thread waits for no lock. */
static bool name_awaited(JNIEnv *jni, const struct waiter *waiter, char signature[SIGNATURE_SIZE])
{
	jint state = state_of(waiter);

	if (state & JVMTI_THREAD_STATE_BLOCKED_ON_MONITOR_ENTER) {
		name_monitor(waiter->id, signature);
		return true;
	}
	if (!(state & JVMTI_THREAD_STATE_PARKED))
		return false;

	jobject lock =
		locks_awaited(jni, waiter->thread) ?: locks_awaited_again(jni, waiter->thread);

	if (lock)
		name_lock(waiter->jvmti, jni, lock, signature);
	return lock;
}

static void look_at(JNIEnv *jni, jthread thread, void *context)
{
	struct series *series = context;
	struct waiter waiter = { series->jvmti, thread, virtual_id_of(jni, thread),
				 .now_ns = clock_ns(CLOCK_MONOTONIC) };
	struct sample_header header = { .event = EVENT_LOCK, .amount = series->elapsed_ns };
	char signature[SIGNATURE_SIZE];
	struct slots_copy copy;

	if (!name_awaited(jni, &waiter, signature))
		return;
	if (open_waits_has(waiter.id)) {
		waiter.open = open_waits_find_unwalked(waiter.id, waiter.now_ns, &waiter.since_ns);
		if (!waiter.open)
			return;
		header.amount = waiter.now_ns - waiter.since_ns;
	} else {
		header.count = !map_get(&series->found_before, waiter.id);
		map_put(&series->found, waiter.id, series);
	}
	if (series == &platform && record_from_outside(jni, &waiter, header, signature))
		return;
	slots_copy(waiter.id, 0, EVENT_LOCK, &copy);
	event_record_other(
		series->jvmti, jni, header,
		&(struct other_thread){ thread, &copy, signature, still_waits, &waiter });
}

static void look_at_platform_threads(JNIEnv *jni, virtual_visit_fn *visit, void *context)
{
	jvmtiEnv *jvmti = platform.jvmti;
	jthread *threads = NULL;
	jint count = 0;

	(*jvmti)->GetAllThreads(jvmti, &count, &threads);
	for (jint i = 0; i < count; i++) {
		if ((*jni)->PushLocalFrame(jni, LOCAL_REFERENCES) == JNI_OK) {
			visit(jni, threads[i], context);
			(*jni)->PopLocalFrame(jni, NULL);
		}
		lookup_threw(jni);
		(*jni)->DeleteLocalRef(jni, threads[i]);
	}
	(*jvmti)->Deallocate(jvmti, (unsigned char *)threads);
}

static void poll_if_due(struct series *series, jvmtiEnv *jvmti, JNIEnv *jni,
			void (*for_each)(JNIEnv *, virtual_visit_fn *, void *))
{
	if (clock_ns(CLOCK_MONOTONIC) < series->due_ns)
		return;
	series->jvmti = jvmti;
	series->elapsed_ns = pace_begin(&series->pace);
	if (series->elapsed_ns)
		for_each(jni, look_at, series);
	map_clear(&series->found_before);
	series->found_before = series->found;
	series->found = (struct map){ 0 };
	series->due_ns = pace_end(&series->pace, WAITS_POLL_NS, WAITS_POLL_SHARE) +
			 clock_ns(CLOCK_MONOTONIC);
}

uint64_t java_waiters_poll(jvmtiEnv *jvmti, JNIEnv *jni, int jdk)
{
	poll_if_due(&platform, jvmti, jni, look_at_platform_threads);
	if (jdk >= VIRTUAL_FIRST_JDK)
		poll_if_due(&virtual, jvmti, jni, virtual_for_each);

	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	/* Virtual threads have their turn at one of these calls, which spares a wake-up. */
	return MAX(platform.due_ns, now_ns) - now_ns;
}

void java_waiters_forget(void)
{
	for (size_t i = 0; i < MONITORS; i++)
		if (monitor_threads[i] != BEING_WRITTEN)
			monitor_threads[i] = 0;
	map_clear(&platform.found_before);
	map_clear(&virtual.found_before);
	platform = virtual = (struct series){ 0 };
}
