#include "jvm/events.h"

#include "jvm/env.h"
#include "jvm/event_record.h"
#include "jvm/lookup.h"
#include "platform/os/clock.h"
#include "platform/os/log.h"
#include "platform/os/runtime.h"
#include "platform/os/thread.h"

#include <errno.h>
#include <sys/param.h>
#include <unistd.h>

#define THREAD_NAME "sigwalk-jvm"
#define LONGEST_SETTLING (5 * SECOND)

enum {
	LOCAL_REFERENCES = 32,
};

/* Like the JVM itself, there is one for the process, and it is dead in the child of a fork. */
static struct {
	struct job_slot {
		const struct jvm_job *_Atomic job;
		atomic_bool is_on;
		_Atomic uint64_t interval;
		uint64_t due_ns; /* our thread's */
	} slots[EVENT_COUNT];

	_Atomic pid_t pid;
	_Atomic int jdk;
	const char *_Atomic alloc_obstacle;
	JavaVM *vm; /* is_live publishes this and the next */
	jthreadGroup group;
	atomic_bool allows_native_host, is_live, has_thread;

	pthread_mutex_t lock; /* to change the rest; never held across a call into the JVM */
	struct condition changed;
	_Atomic uint64_t asked, served; /* rounds */
	atomic_bool has_failed;
} events = { .lock = PTHREAD_MUTEX_INITIALIZER };

static bool has_jvm(void)
{
	return events.pid == getpid();
}

static bool can_run(enum event event)
{
	const struct jvm_job *job = events.slots[event].job;

	return job && events.jdk >= MAX(job->first_jdk, event_table[event].first_jdk);
}

static bool is_any_on(void)
{
	for (enum event event = 0; event < EVENT_COUNT; event++)
		if (events.slots[event].is_on && can_run(event))
			return true;
	return false;
}

static void JNICALL on_vm_death(jvmtiEnv *jvmti, JNIEnv *jni)
{
	(void)jvmti;
	(void)jni;
	events_settle();
}

/* Returns when the next is due. */
static uint64_t run_jobs(JNIEnv *jni, bool runs_all)
{
	static struct env exit_env = {
		.listeners = { { .event = JVMTI_EVENT_VM_DEATH, .callback = on_vm_death } },
	};
	uint64_t next_ns = THREAD_FOR_EVER;

	if ((*jni)->PushLocalFrame(jni, LOCAL_REFERENCES) != JNI_OK) {
		lookup_threw(jni);
		return clock_ns(CLOCK_MONOTONIC) + SECOND;
	}
	env_switch(&exit_env, jni, is_any_on());
	for (enum event event = 0; event < EVENT_COUNT; event++) {
		struct job_slot *slot = &events.slots[event];

		if (!can_run(event))
			continue;
		if (runs_all || slot->due_ns <= clock_ns(CLOCK_MONOTONIC)) {
			struct jvm_job_config config = { slot->is_on, 0, events.jdk };

			config.interval = slot->interval;
			slot->due_ns = slot->job->run(jni, &config);
			slot->due_ns += clock_ns(CLOCK_MONOTONIC);
		}
		next_ns = MIN(next_ns, slot->due_ns);
	}
	(*jni)->PopLocalFrame(jni, NULL);
	return next_ns;
}

static _Noreturn void run_rounds(JNIEnv *jni)
{
	pthread_mutex_lock(&events.lock);
	for (;;) {
		uint64_t asked = events.asked;
		bool was_asked = asked != events.served;

		pthread_mutex_unlock(&events.lock);

		uint64_t next_ns = run_jobs(jni, was_asked);

		pthread_mutex_lock(&events.lock);
		events.served = asked;
		thread_announce_change(&events.changed);
		while (events.asked == events.served &&
		       thread_wait_for_change(&events.changed, &events.lock, next_ns))
			;
	}
}

static void give_up(const char *reason)
{
	pthread_mutex_lock(&events.lock);
	events.has_failed = true;
	thread_announce_change(&events.changed);
	pthread_mutex_unlock(&events.lock);
	log_line("no alloc, lock or virtual thread samples: %s", reason);
}

static void *serve(void *unused)
{
	JavaVMAttachArgs identity = { JNI_VERSION_1_6, THREAD_NAME, events.group };
	JNIEnv *jni;

	thread_set_background();
	event_record_mute(true);
	if ((*events.vm)->AttachCurrentThreadAsDaemon(events.vm, (void **)&jni, &identity) ==
	    JNI_OK)
		run_rounds(jni);
	give_up("the JVM refused a thread");
	return unused;
}

/* The round is zero if there is no thread to run it. */
uint64_t events_apply(void)
{
	if (!has_jvm())
		return 0;
	pthread_mutex_lock(&events.lock);

	uint64_t round = ++events.asked;

	thread_announce_change(&events.changed);
	pthread_mutex_unlock(&events.lock);
	if (events.is_live && is_any_on() && !atomic_exchange(&events.has_thread, true) &&
	    runtime_spawn_for_jvm(THREAD_NAME, serve, NULL) != 0) {
		events.has_thread = false;
		log_line("no alloc, lock or virtual thread samples: cannot start a thread");
	}
	return events.has_thread ? round : 0;
}

/* Zero stands for a native program. */
static unsigned events_of_jdk(int jdk)
{
	unsigned offered = 0;

	for (enum event event = 0; event < EVENT_COUNT; event++)
		if (event_table[event].first_jdk <= jdk)
			offered |= EVENT_BIT(event);
	return offered;
}

int events_jdk(void)
{
	return events.jdk && has_jvm() ? events.jdk : 0;
}

int events_check(unsigned wanted, struct error *error)
{
	int jdk = events_jdk();
	unsigned offered = events_of_jdk(jdk);

	if (wanted & offered & EVENT_BIT(EVENT_ALLOC) && events.alloc_obstacle)
		return error_set(error, ENOTSUP, "%s", events.alloc_obstacle);
	if (!(wanted & ~offered) || (!jdk && events.allows_native_host))
		return 0;

	const struct event_info *missing = &event_table[__builtin_ctz(wanted & ~offered)];
	struct event_list instead = event_list(offered, ", ", " and ");

	if (!jdk)
		return error_set(error, ENOTSUP,
				 "the event %s needs a JVM; a native program has %s", missing->name,
				 instead.text);
	return error_set(error, ENOTSUP, "the event %s needs JDK %d or later; this JVM has %s",
			 missing->name, missing->first_jdk, instead.text);
}

void events_refuse_alloc(const char *reason)
{
	events.alloc_obstacle = reason;
}

void events_allow_native_host(void)
{
	events.allows_native_host = true;
}

void events_set_job(enum event event, const struct jvm_job *job, bool is_on, uint64_t interval)
{
	struct job_slot *slot = &events.slots[event];

	slot->job = job;
	if (is_on)
		slot->interval = interval;
	slot->is_on = is_on;
}

bool events_has_served(uint64_t round)
{
	return events.has_failed || events.served >= round;
}

void events_connect(int jdk)
{
	/* The consumer will ask for threads that attach. */
	runtime_keep(KEEPER_LIBC, false);
	events.jdk = jdk;
	events.pid = getpid();
}

/* In that one, our thread is not counted among the program's. */
static jobject find_system_group(JNIEnv *jni)
{
	const char *type = "Ljava/lang/ThreadGroup;";
	jclass threads = lookup_class(jni, "java/lang/Thread");
	jmethodID current =
		lookup_static_method(jni, threads, "currentThread", "()Ljava/lang/Thread;");
	jmethodID group_of =
		lookup_method(jni, threads, "getThreadGroup", "()Ljava/lang/ThreadGroup;");
	jfieldID parent =
		lookup_field(jni, lookup_class(jni, "java/lang/ThreadGroup"), "parent", type);
	jobject top = NULL;

	if (!current || !group_of || !parent)
		return NULL;

	jobject thread = (*jni)->CallStaticObjectMethod(jni, threads, current);
	jobject group = lookup_threw(jni) ? NULL : (*jni)->CallObjectMethod(jni, thread, group_of);

	for (; !lookup_threw(jni) && group; group = (*jni)->GetObjectField(jni, group, parent))
		top = group;
	return top ? (*jni)->NewGlobalRef(jni, top) : NULL;
}

void events_start(JNIEnv *jni)
{
	(*jni)->GetJavaVM(jni, &events.vm);
	if ((*jni)->PushLocalFrame(jni, LOCAL_REFERENCES) == JNI_OK) {
		events.group = find_system_group(jni);
		(*jni)->PopLocalFrame(jni, NULL);
	}
	lookup_threw(jni);
	events.is_live = true;
	events_settle();
}

void events_settle(void)
{
	uint64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + LONGEST_SETTLING, round = events_apply();

	if (!round)
		return;
	pthread_mutex_lock(&events.lock);
	while (!events_has_served(round) &&
	       thread_wait_for_change(&events.changed, &events.lock, deadline_ns))
		;
	pthread_mutex_unlock(&events.lock);
}
