/* lock.c - the lock event: waits for monitors and java.util.concurrent locks or, in a native
 * program, for pthread locks.
 *
 * The start of a wait is kept in JVMTI's thread-local storage, which follows a virtual thread to
 * whichever carrier it wakes on. */
#include "consumer/events/lock_hooks.h"
#include "consumer/events/open_waits.h"
#include "consumer/events/sources.h"
#include "consumer/events/waits.h"
#include "jvm/env.h"
#include "jvm/event_record.h"
#include "jvm/jvm.h"
#include "jvm/lookup.h"
#include "jvm/park.h"
#include "platform/base/array.h"
#include "platform/os/clock.h"
#include "platform/os/log.h"
#include "platform/os/runtime.h"
#include "walker/hotspot/layout.h"

#include <stdatomic.h>

#define LOCKS "java/util/concurrent/locks/"

enum {
	FIRST_JDK = 8,
	FIRST_WITH_VIRTUAL_THREADS = 19,
};

/* These may be held for reading, with no owner. */
static const char *const lock_class_names[] = {
	LOCKS "ReentrantLock$Sync",
	LOCKS "ReentrantReadWriteLock$Sync",
	LOCKS "StampedLock",
};

static struct {
	jclass locks[ARRAY_COUNT(lock_class_names)], ownable, virtual_thread;
	jfieldID blocker, owner;
} java;

struct lock_wait {
	uint64_t started_ns;
	struct open_wait *open; /* may be NULL, as may the next */
	char *signature;
};

static _Atomic uint64_t sampling_threshold_ns, on_since_ns;
static struct env monitor_env;

/* The consumer may have taken a part of an open wait, and then the rest is always recorded. */
static void record_wait(JNIEnv *jni, jobject lock, struct lock_wait wait)
{
	uint64_t since_ns = wait.open ? open_waits_end(wait.open) : wait.started_ns;
	struct sample_header header =
		waits_draw(clock_ns(CLOCK_MONOTONIC) - since_ns,
			   since_ns == wait.started_ns ? sampling_threshold_ns : 0);

	(*monitor_env.jvmti)->Deallocate(monitor_env.jvmti, (unsigned char *)wait.signature);
	if (lock && header.count > 0 && since_ns >= on_since_ns && !event_record_is_muted())
		event_record_own(monitor_env.jvmti, jni, header, (*jni)->GetObjectClass(jni, lock));
}

/* Only a thread that keeps its carrier can be walked while it waits. */
static struct lock_wait begin_wait(JNIEnv *jni, jobject lock, bool keeps_carrier)
{
	struct lock_wait wait = { .started_ns = clock_ns(CLOCK_MONOTONIC) };

	if (keeps_carrier && hotspot_reached(HOTSPOT_OBJECTS) &&
	    (*monitor_env.jvmti)
			    ->GetClassSignature(monitor_env.jvmti,
						(*jni)->GetObjectClass(jni, lock), &wait.signature,
						NULL) == JVMTI_ERROR_NONE)
		wait.open = open_waits_begin(wait.started_ns, wait.signature, NULL);
	return wait;
}

/* A time alone fits into the storage, and is told from a pointer by its last bit. */
static void keep_wait(jvmtiEnv *jvmti, struct lock_wait wait)
{
	struct lock_wait *kept = NULL;

	if (wait.signature &&
	    (*jvmti)->Allocate(jvmti, sizeof(wait), (unsigned char **)&kept) == JVMTI_ERROR_NONE)
		*kept = wait;
	else if (wait.signature)
		record_wait(NULL, NULL, wait);
	(*jvmti)->SetThreadLocalStorage(jvmti, NULL, kept ?: (void *)(wait.started_ns | 1));
}

/* Its start is zero if the thread was not waiting. */
static struct lock_wait take_wait(jvmtiEnv *jvmti)
{
	struct lock_wait *kept = NULL;

	(*jvmti)->GetThreadLocalStorage(jvmti, NULL, (void **)&kept);
	if (kept)
		(*jvmti)->SetThreadLocalStorage(jvmti, NULL, NULL);
	if (!kept || (uintptr_t)kept & 1)
		return (struct lock_wait){ .started_ns = (uintptr_t)kept };

	struct lock_wait wait = *kept;

	(*jvmti)->Deallocate(jvmti, (unsigned char *)kept);
	return wait;
}

static void JNICALL on_monitor_busy(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jobject monitor)
{
	bool is_virtual =
		java.virtual_thread && (*jni)->IsInstanceOf(jni, thread, java.virtual_thread);

	/* Its last wait may have ended while the event was off. */
	record_wait(jni, NULL, take_wait(jvmti));
	keep_wait(jvmti, begin_wait(jni, monitor, !is_virtual));
}

static void JNICALL on_monitor_entered(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread,
				       jobject monitor)
{
	(void)thread;
	record_wait(jni, monitor, take_wait(jvmti));
}

/* NULL if the thread parks for something else, such as a condition, a latch or a pool's work. */
static jobject awaited_lock(JNIEnv *jni, jthread thread)
{
	jobject blocker = (*jni)->GetObjectField(jni, thread, java.blocker);

	if (!blocker)
		return NULL;
	for (size_t i = 0; i < ARRAY_COUNT(java.locks); i++)
		if ((*jni)->IsInstanceOf(jni, blocker, java.locks[i]))
			return blocker;
	if ((*jni)->IsInstanceOf(jni, blocker, java.ownable) &&
	    (*jni)->GetObjectField(jni, blocker, java.owner))
		return blocker;
	return NULL;
}

static void JNICALL on_park(JNIEnv *jni, jobject unsafe, jboolean is_absolute, jlong time)
{
	jvmtiEnv *jvmti = monitor_env.jvmti;
	jthread thread;
	jobject lock = (*jvmti)->GetCurrentThread(jvmti, &thread) == JVMTI_ERROR_NONE && thread
			       ? awaited_lock(jni, thread)
			       : NULL;
	struct lock_wait wait = lock ? begin_wait(jni, lock, true) : (struct lock_wait){ 0 };

	park_original(jni, unsafe, is_absolute, time);
	if (lock)
		record_wait(jni, (*jni)->ExceptionCheck(jni) ? NULL : lock, wait);
}

static void JNICALL on_unmount(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread)
{
	if (awaited_lock(jni, thread))
		keep_wait(jvmti, begin_wait(jni, NULL, false));
}

static void JNICALL on_mount(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread)
{
	struct lock_wait wait = take_wait(jvmti);
	jobject lock = wait.started_ns ? (*jni)->GetObjectField(jni, thread, java.blocker) : NULL;

	if (lock)
		record_wait(jni, lock, wait);
}

static struct env monitor_env = {
	.capabilities = CAN_GENERATE_MONITOR_EVENTS,
	.listeners = { { .event = JVMTI_EVENT_MONITOR_CONTENDED_ENTER,
			 .callback = on_monitor_busy },
		       { .event = JVMTI_EVENT_MONITOR_CONTENDED_ENTERED,
			 .callback = on_monitor_entered } },
};

static struct env mount_env = {
	.capabilities = CAN_SUPPORT_VIRTUAL_THREADS,
	.listeners = { { .extension = "com.sun.hotspot.events.VirtualThreadUnmount",
			 .callback = on_unmount },
		       { .extension = "com.sun.hotspot.events.VirtualThreadMount",
			 .callback = on_mount } },
};

static bool find_lock_classes(JNIEnv *jni)
{
	if (java.owner)
		return true;
	for (size_t i = 0; i < ARRAY_COUNT(java.locks); i++) {
		java.locks[i] = lookup_lasting_class(jni, lock_class_names[i]);
		if (!java.locks[i])
			return false;
	}
	java.ownable = lookup_lasting_class(jni, LOCKS "AbstractOwnableSynchronizer");
	java.blocker = lookup_field(jni, lookup_class(jni, "java/lang/Thread"), "parkBlocker",
				    "Ljava/lang/Object;");
	if (java.blocker)
		java.owner = lookup_field(jni, java.ownable, "exclusiveOwnerThread",
					  "Ljava/lang/Thread;");
	return java.owner;
}

static bool switch_parks(JNIEnv *jni, bool on)
{
	if (!find_lock_classes(jni))
		return false;
	/* Refused before JDK 21, which has no virtual threads. */
	env_switch(&mount_env, jni, on);
	return park_bind(jni, on ? on_park : NULL);
}

/* Waits of at least `threshold_ns` are all recorded, and shorter ones are sampled. */
static void switch_waits(JNIEnv *jni, bool on, uint64_t threshold_ns)
{
	static bool is_on;

	sampling_threshold_ns = threshold_ns;
	if (on == is_on)
		return;
	is_on = on;
	on_since_ns = on ? clock_ns(CLOCK_MONOTONIC) : UINT64_MAX;
	if (!env_switch(&monitor_env, jni, on))
		log_line("no lock samples: this JVM does not report contention");
	else if (!switch_parks(jni, on) && on)
		log_line("on this JVM lock sees monitors, but not java.util.concurrent locks");
}

static uint64_t run_job(JNIEnv *jni, const struct jvm_job_config *config)
{
	if (config->is_on && config->jdk >= FIRST_WITH_VIRTUAL_THREADS && !java.virtual_thread)
		java.virtual_thread = lookup_lasting_class(jni, "java/lang/BaseVirtualThread");
	switch_waits(jni, config->is_on, config->interval);
	return THREAD_FOR_EVER;
}

/* A JVM's own mutexes lie under the program's waits, and under its idle threads. */
static bool is_in_jvm(void)
{
	return jvm_is_connected() || hotspot_reached(HOTSPOT_TYPES);
}

static int configure(struct track *track, const struct sampling *config, struct error *error)
{
	struct open_waits *state = track->state;

	state->on_since_ns = state->on_since_ns ?: clock_ns(CLOCK_MONOTONIC);
	return runtime_explain(lock_hooks_switch(!is_in_jvm(), config->interval[EVENT_LOCK]),
			       "the event lock", error);
}

static void stop(struct track *track)
{
	open_waits_clear(track);
	lock_hooks_switch(false, 0);
}

static void leave_to_jvm(struct track *track)
{
	(void)track;
	if (is_in_jvm())
		lock_hooks_switch(false, 0);
}

const struct source lock_source = {
	.state_size = sizeof(struct open_waits),
	.hides_leaf_stubs = true,
	.amount_is_time_before = true,
	.job = &(const struct jvm_job){ FIRST_JDK, run_job },
	.before_main = lock_hooks_keep,
	.configure = configure,
	.after_round = leave_to_jvm,
	.before_round = open_waits_take_time,
	.added = open_waits_note,
	.carry = open_waits_carry,
	.stop = stop,
};
