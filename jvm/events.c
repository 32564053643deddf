#include "jvm/events.h"

#include "jvm/alloc.h"
#include "jvm/env.h"
#include "jvm/event_record.h"
#include "jvm/lock.h"
#include "jvm/lookup.h"
#include "jvm/survivors.h"
#include "jvm/virtual.h"
#include "os/clock.h"
#include "os/log.h"
#include "os/thread.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#define THREAD_NAME "sigwalk-jvm"
#define JAVA_EVENTS (EVENT_BIT(EVENT_ALLOC) | EVENT_BIT(EVENT_LOCK))
#define SWEEP_PERIOD (100 * MILLISECOND)
#define PAUSE_WHEN_OFF (3600 * SECOND)
#define LONGEST_SETTLING (5 * SECOND)

enum {
	FIRST_WITH_HEAP_SAMPLER = 11,
	FIRST_WITH_VIRTUAL_THREADS = 21,
	LOCAL_REFERENCES = 32,
};

static struct {
	pthread_mutex_t lock; /* never held across a call into the JVM */
	pthread_cond_t changed;
	struct events_config config;
	uint64_t asked, served; /* rounds */
	JavaVM *vm;
	int version; /* of JVMTI, which from 9 on is the JDK's */
	jthreadGroup group;
	bool allows_native_host, is_live, has_thread, has_failed;
} events = { .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER };

static uint64_t interval_of(const struct events_config *config, enum event event)
{
	return config->events & EVENT_BIT(event) ? config->interval[event] : 0;
}

static void JNICALL on_vm_death(jvmtiEnv *jvmti, JNIEnv *jni)
{
	(void)jvmti;
	(void)jni;
	events_settle();
}

/* Returns how long to rest before the next. */
static uint64_t run_round(JNIEnv *jni, const struct events_config *config)
{
	static struct env exit_env = {
		.listeners = { { .event = JVMTI_EVENT_VM_DEATH, .callback = on_vm_death } },
	};
	uint64_t wall_ns = interval_of(config, EVENT_WALL), pause = PAUSE_WHEN_OFF;

	if ((*jni)->PushLocalFrame(jni, LOCAL_REFERENCES) != JNI_OK) {
		lookup_threw(jni);
		return SECOND;
	}
	env_switch(&exit_env, jni, config->events);
	lock_switch(jni, config->events & EVENT_BIT(EVENT_LOCK), config->interval[EVENT_LOCK]);
	alloc_switch(jni, interval_of(config, EVENT_ALLOC), events.version);
	survivors_sweep(jni);

	uint64_t rest = virtual_sample(jni, wall_ns);

	if (wall_ns)
		pause = rest;
	(*jni)->PopLocalFrame(jni, NULL);
	return pause;
}

static bool await_change(uint64_t deadline_ns)
{
	struct timespec deadline = clock_timespec(deadline_ns);

	return pthread_cond_clockwait(&events.changed, &events.lock, CLOCK_MONOTONIC, &deadline) ==
	       0;
}

/* Holding the lock. Between rounds it only sweeps. */
static void rest_until(JNIEnv *jni, uint64_t deadline_ns)
{
	while (events.asked == events.served && clock_ns(CLOCK_MONOTONIC) < deadline_ns) {
		bool sweeps = events.config.events & EVENT_BIT(EVENT_ALLOC);
		uint64_t sweep_at_ns = clock_ns(CLOCK_MONOTONIC) + SWEEP_PERIOD;

		if (await_change(sweeps ? MIN(deadline_ns, sweep_at_ns) : deadline_ns))
			continue;
		pthread_mutex_unlock(&events.lock);
		survivors_sweep(jni);
		pthread_mutex_lock(&events.lock);
	}
}

static _Noreturn void run_rounds(JNIEnv *jni)
{
	pthread_mutex_lock(&events.lock);
	for (;;) {
		struct events_config config = events.config;
		uint64_t asked = events.asked;

		pthread_mutex_unlock(&events.lock);

		uint64_t pause = run_round(jni, &config);

		pthread_mutex_lock(&events.lock);
		events.served = asked;
		pthread_cond_broadcast(&events.changed);
		rest_until(jni, clock_ns(CLOCK_MONOTONIC) + pause);
	}
}

static void *serve(void *unused)
{
	JavaVMAttachArgs identity = { JNI_VERSION_1_6, THREAD_NAME, events.group };
	JNIEnv *jni;

	event_record_is_muted = true;
	if ((*events.vm)->AttachCurrentThreadAsDaemon(events.vm, (void **)&jni, &identity) ==
	    JNI_OK)
		run_rounds(jni);
	pthread_mutex_lock(&events.lock);
	events.has_failed = true;
	pthread_cond_broadcast(&events.changed);
	pthread_mutex_unlock(&events.lock);
	log_line("no alloc, lock or virtual thread samples: the JVM refused a thread");
	return unused;
}

/* Holding the lock. */
static void ask_for_round(void)
{
	pthread_t thread;

	events.asked++;
	pthread_cond_broadcast(&events.changed);
	if (events.has_thread || !events.is_live || !events.config.events)
		return;

	int err = thread_start(&thread, THREAD_NAME, serve, NULL);

	if (err)
		log_line("no alloc, lock or virtual thread samples: cannot start a thread: %s",
			 strerror(-err));
	events.has_thread = !err;
}

int events_check(unsigned wanted, struct error *error)
{
	enum event first = wanted & EVENT_BIT(EVENT_ALLOC) ? EVENT_ALLOC : EVENT_LOCK;

	if (!events.vm && wanted & JAVA_EVENTS && !events.allows_native_host)
		return error_set(error, ENOTSUP,
				 "the event %s needs a JVM; a native program has cpu and wall",
				 event_name(first));
	if (events.vm && first == EVENT_ALLOC && events.version < FIRST_WITH_HEAP_SAMPLER)
		return error_set(
			error, ENOTSUP,
			"the event alloc needs JDK 11 or later; this JVM has cpu, wall and lock");
	return 0;
}

void events_allow_native_host(void)
{
	events.allows_native_host = true;
}

static unsigned events_of_this_jvm(void)
{
	return EVENT_BIT(EVENT_LOCK) |
	       (events.version >= FIRST_WITH_HEAP_SAMPLER ? EVENT_BIT(EVENT_ALLOC) : 0) |
	       (events.version >= FIRST_WITH_VIRTUAL_THREADS ? EVENT_BIT(EVENT_WALL) : 0);
}

void events_configure(const struct events_config *config)
{
	pthread_mutex_lock(&events.lock);
	events.config = *config;
	if (events.vm)
		events.config.events &= events_of_this_jvm();
	ask_for_round();
	pthread_mutex_unlock(&events.lock);
}

void events_connect(JavaVM *vm, jvmtiEnv *jvmti)
{
	jint version = 0;

	(*jvmti)->GetVersionNumber(jvmti, &version);
	pthread_mutex_lock(&events.lock);
	events.version = (version & JVMTI_VERSION_MASK_MAJOR) >> JVMTI_VERSION_SHIFT_MAJOR;
	events.vm = vm;
	events.config.events &= events_of_this_jvm();
	pthread_mutex_unlock(&events.lock);
}

void events_start(jvmtiEnv *jvmti, JNIEnv *jni)
{
	jthreadGroup *groups = NULL;
	jint count = 0;

	/* In the system group, our thread is not counted among the program's. */
	(*jvmti)->GetTopThreadGroups(jvmti, &count, &groups);
	events.group = count > 0 ? (*jni)->NewGlobalRef(jni, groups[0]) : NULL;
	(*jvmti)->Deallocate(jvmti, (unsigned char *)groups);
	pthread_mutex_lock(&events.lock);
	events.is_live = true;
	pthread_mutex_unlock(&events.lock);
	events_settle();
}

void events_settle(void)
{
	uint64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + LONGEST_SETTLING;

	pthread_mutex_lock(&events.lock);
	ask_for_round();

	uint64_t round = events.asked;

	while (events.has_thread && !events.has_failed && events.served < round &&
	       await_change(deadline_ns))
		;
	pthread_mutex_unlock(&events.lock);
}
