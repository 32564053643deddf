/* lock.c - the lock event: waits for monitors and java.util.concurrent locks or, in a native
 * program, for pthread locks.
 *
 * The start of a wait is kept in JVMTI's thread-local storage, which follows a virtual thread to
 * whichever carrier it wakes on. */
#include "consumer/consumer.h"
#include "consumer/events/java_waiters.h"
#include "consumer/events/lock_hooks.h"
#include "consumer/events/mutex_waiters.h"
#include "consumer/events/open_waits.h"
#include "consumer/events/sources.h"
#include "jvm/env.h"
#include "jvm/event_record.h"
#include "jvm/jvm.h"
#include "jvm/locks.h"
#include "jvm/lookup.h"
#include "jvm/park.h"
#include "jvm/virtual.h"
#include "platform/os/log.h"
#include "platform/os/runtime.h"
#include "walker/java_frames.h"

#include <stdatomic.h>

enum {
	FIRST_JDK = 8,
	FIRST_WITH_VIRTUAL_THREADS = 19,
};

struct lock_wait {
	struct own_wait own;
	char *signature; /* NULL unless the consumer can walk the thread */
};

static jclass virtual_thread;
static _Atomic uint64_t sampling_threshold_ns;
static struct env monitor_env;

/* With no lock it only ends the wait. */
static void record_wait(JNIEnv *jni, jobject lock, struct lock_wait wait)
{
	struct sample_header header = open_waits_end(wait.own, sampling_threshold_ns, 0);

	(*monitor_env.jvmti)->Deallocate(monitor_env.jvmti, (unsigned char *)wait.signature);
	if (lock && header.count > 0 && !event_record_is_muted())
		event_record_own(monitor_env.jvmti, jni, header, (*jni)->GetObjectClass(jni, lock));
}

/* `lock` is NULL for a thread that may leave its carrier. */
static struct lock_wait begin_wait(JNIEnv *jni, jthread thread, jobject lock)
{
	jvmtiEnv *jvmti = monitor_env.jvmti;
	char *signature = NULL;

	if (lock && java_frames_are_known())
		(*jvmti)->GetClassSignature(jvmti, (*jni)->GetObjectClass(jni, lock), &signature,
					    NULL);
	return (struct lock_wait){ open_waits_begin_java(virtual_id_of(jni, thread), signature),
				   signature };
}

static struct lock_wait take_wait(jvmtiEnv *jvmti)
{
	struct lock_wait *kept = NULL;

	(*jvmti)->GetThreadLocalStorage(jvmti, NULL, (void **)&kept);
	if (!kept)
		return (struct lock_wait){ 0 };

	struct lock_wait wait = *kept;

	(*jvmti)->SetThreadLocalStorage(jvmti, NULL, NULL);
	(*jvmti)->Deallocate(jvmti, (unsigned char *)kept);
	return wait;
}

static void keep_wait(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jobject lock)
{
	struct lock_wait *kept;

	/* Its last wait may have ended while the event was off. */
	record_wait(jni, NULL, take_wait(jvmti));
	if ((*jvmti)->Allocate(jvmti, sizeof(*kept), (unsigned char **)&kept) != JVMTI_ERROR_NONE)
		return;
	*kept = begin_wait(jni, thread, lock);
	(*jvmti)->SetThreadLocalStorage(jvmti, NULL, kept);
}

static void JNICALL on_monitor_busy(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jobject monitor)
{
	bool is_virtual = virtual_thread && (*jni)->IsInstanceOf(jni, thread, virtual_thread);

	keep_wait(jvmti, jni, thread, is_virtual ? NULL : monitor);
	if (is_virtual || !java_frames_are_known())
		java_waiters_note_monitor(jvmti, jni, thread, monitor);
}

static void JNICALL on_monitor_entered(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread,
				       jobject monitor)
{
	(void)thread;
	record_wait(jni, monitor, take_wait(jvmti));
}

static void JNICALL on_monitor_wait(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jobject monitor,
				    jlong timeout)
{
	(void)timeout;
	if (monitor)
		java_waiters_note_monitor(jvmti, jni, thread, monitor);
}

static void JNICALL on_park(JNIEnv *jni, jobject unsafe, jboolean is_absolute, jlong time)
{
	jvmtiEnv *jvmti = monitor_env.jvmti;
	jthread thread;
	jobject lock = (*jvmti)->GetCurrentThread(jvmti, &thread) == JVMTI_ERROR_NONE && thread
			       ? locks_awaited(jni, thread)
			       : NULL;
	struct lock_wait wait = lock ? begin_wait(jni, thread, lock) : (struct lock_wait){ 0 };

	park_original(jni, unsafe, is_absolute, time);
	if (lock)
		record_wait(jni, (*jni)->ExceptionCheck(jni) ? NULL : lock, wait);
}

static void JNICALL on_unmount(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread)
{
	if (locks_awaited(jni, thread))
		keep_wait(jvmti, jni, thread, NULL);
}

static void JNICALL on_mount(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread)
{
	struct lock_wait wait = take_wait(jvmti);

	if (wait.own.started_ns)
		record_wait(jni, locks_blocker(jni, thread), wait);
}

static struct env monitor_env = {
	.capabilities = CAN_GENERATE_MONITOR_EVENTS,
	.listeners = { { .event = JVMTI_EVENT_MONITOR_CONTENDED_ENTER,
			 .callback = on_monitor_busy },
		       { .event = JVMTI_EVENT_MONITOR_CONTENDED_ENTERED,
			 .callback = on_monitor_entered },
		       { .event = JVMTI_EVENT_MONITOR_WAIT, .callback = on_monitor_wait } },
};

static struct env mount_env = {
	.capabilities = CAN_SUPPORT_VIRTUAL_THREADS,
	.listeners = { { .extension = "com.sun.hotspot.events.VirtualThreadUnmount",
			 .callback = on_unmount },
		       { .extension = "com.sun.hotspot.events.VirtualThreadMount",
			 .callback = on_mount } },
};

/* OpenJ9's interpreter parks a thread by itself, so there those waits are left to the polls. */
static bool switch_parks(JNIEnv *jni, bool on)
{
	if (!locks_find_classes(jni))
		return false;
	/* Refused before JDK 21, which has no virtual threads. */
	env_switch(&mount_env, jni, on);
	park_bind(jni, on ? on_park : NULL);
	return true;
}

/* Waits of at least `threshold_ns` are all recorded, and shorter ones are sampled. */
static void switch_waits(JNIEnv *jni, bool on, uint64_t threshold_ns)
{
	static bool is_on;

	sampling_threshold_ns = threshold_ns;
	if (on == is_on)
		return;
	is_on = on;
	open_waits_restart();
	java_waiters_forget();
	if (!env_switch(&monitor_env, jni, on))
		log_line("no lock samples: this JVM does not report contention");
	else if (!switch_parks(jni, on) && on)
		log_line("on this JVM lock sees monitors, but not java.util.concurrent locks");
}

static uint64_t run_job(JNIEnv *jni, const struct jvm_job_config *config)
{
	if (config->is_on && config->jdk >= FIRST_WITH_VIRTUAL_THREADS && !virtual_thread)
		virtual_thread = lookup_lasting_class(jni, "java/lang/BaseVirtualThread");
	switch_waits(jni, config->is_on, config->interval);
	return monitor_env.is_on ? java_waiters_poll(monitor_env.jvmti, jni, config->jdk)
				 : THREAD_FOR_EVER;
}

/* A JVM's own mutexes lie under the program's waits, and under its idle threads. */
static bool is_in_jvm(void)
{
	return jvm_is_connected() || hotspot_reached(HOTSPOT_TYPES);
}

static int configure(struct track *track, const struct sampling *config, struct error *error)
{
	struct open_waits *state = track->state;

	if (!is_in_jvm() && !state->polls)
		open_waits_restart();

	int err = lock_hooks_switch(!is_in_jvm(), config->interval[EVENT_LOCK]);

	if (!err && !is_in_jvm())
		err = mutex_waiters_start(&track->consumer->sampler, &state->polls);
	return runtime_explain(err, "the event lock", error);
}

static void stop_native(struct track *track)
{
	mutex_waiters_stop(&track->consumer->sampler, &((struct open_waits *)track->state)->polls);
	lock_hooks_switch(false, 0);
}

static void stop(struct track *track)
{
	stop_native(track);
	open_waits_clear(track);
}

static void leave_to_jvm(struct track *track)
{
	if (is_in_jvm())
		stop_native(track);
}

const struct source lock_source = {
	.state_size = sizeof(struct open_waits),
	.hides_leaf_stubs = true,
	.amount_is_time_before = true,
	.job = &(const struct jvm_job){ FIRST_JDK, run_job },
	.prepare = lock_hooks_keep,
	.configure = configure,
	.after_round = leave_to_jvm,
	.before_round = open_waits_take_time,
	.added = open_waits_note,
	.carry = open_waits_carry,
	.stop = stop,
};
