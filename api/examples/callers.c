/* A small profiler on sigwalk's walker. At exit it prints one line for each sample: the depth of
 * the stack, and the running method with its caller.
 *
 *     make examples
 *     java -agentpath:build/examples/libcallers.so Main | sort | uniq -c */
#include "api/include/sigwalk_asgct.h"

#include <jvmti.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/time.h>

enum {
	MAX_SAMPLES = 100000,
	MAX_DEPTH = 128,
	INTERVAL_US = 4000
};

static struct sample {
	atomic_bool ready;
	bool inlined;
	jint depth;
	jmethodID method, caller;
} samples[MAX_SAMPLES];
static atomic_ulong ticks;

static void on_tick(int signo, siginfo_t *info, void *ucontext)
{
	struct sigwalk_call_frame frames[MAX_DEPTH];
	struct sigwalk_call_trace trace = { .frames = frames };
	struct sigwalk_frames iterator;
	struct sigwalk_frame top, caller;

	(void)signo;
	(void)info;
	/* The whole stack at once, as from AsyncGetCallTrace. */
	sigwalk_async_get_call_trace(&trace, MAX_DEPTH, ucontext);
	/* Or only as much as is needed, frame by frame. */
	sigwalk_frames_begin(&iterator, ucontext, 0);
	if (trace.num_frames <= 0 || sigwalk_frames_next(&iterator, &top) != 1 ||
	    sigwalk_frames_caller(ucontext, 1, &caller) != 1)
		return;

	struct sample *sample = &samples[ticks++ % MAX_SAMPLES];

	sample->depth = trace.num_frames;
	sample->method = frames[0].method_id;
	sample->inlined = top.kind == SIGWALK_FRAME_INLINED;
	sample->caller = caller.method;
	sample->ready = true;
}

/* Asking for a class's methods creates their ids, which a handler cannot do. */
static void JNICALL create_ids(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jclass class)
{
	jmethodID *ids;
	jint count;

	(void)jni;
	(void)thread;
	if ((*jvmti)->GetClassMethods(jvmti, class, &count, &ids) == JVMTI_ERROR_NONE)
		(*jvmti)->Deallocate(jvmti, (unsigned char *)ids);
}

static void set_timer(suseconds_t interval_us)
{
	const struct timeval interval = { .tv_usec = interval_us };

	setitimer(ITIMER_PROF, &(struct itimerval){ interval, interval }, NULL);
}

static void JNICALL start(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread)
{
	struct sigaction action = { .sa_sigaction = on_tick, .sa_flags = SA_SIGINFO | SA_RESTART };
	jclass *classes;
	jint count;

	if ((*jvmti)->GetLoadedClasses(jvmti, &count, &classes) != JVMTI_ERROR_NONE)
		return;
	for (jint i = 0; i < count; i++)
		create_ids(jvmti, jni, thread, classes[i]);
	(*jvmti)->Deallocate(jvmti, (unsigned char *)classes);
	sigaction(SIGPROF, &action, NULL);
	set_timer(INTERVAL_US);
}

static void print_name(jvmtiEnv *jvmti, jmethodID method, const char *after)
{
	char *name = NULL;

	if (method)
		(*jvmti)->GetMethodName(jvmti, method, &name, NULL, NULL);
	printf("%s%s", name ? name : "?", after);
	(*jvmti)->Deallocate(jvmti, (unsigned char *)name);
}

static void JNICALL report(jvmtiEnv *jvmti, JNIEnv *jni)
{
	(void)jni;
	set_timer(0);
	for (const struct sample *sample = samples; sample < samples + MAX_SAMPLES; sample++) {
		if (!sample->ready)
			continue;
		printf("depth %d: ", sample->depth);
		print_name(jvmti, sample->method, sample->inlined ? " inlined in " : " called by ");
		print_name(jvmti, sample->caller, "\n");
	}
	fflush(stdout);
}

JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *vm, char *options, void *reserved)
{
	static const jvmtiEvent events[] = { JVMTI_EVENT_VM_INIT, JVMTI_EVENT_CLASS_PREPARE,
					     JVMTI_EVENT_VM_DEATH };
	const jvmtiEventCallbacks callbacks = { .VMInit = start,
						.ClassPrepare = create_ids,
						.VMDeath = report };
	jvmtiEnv *jvmti;

	(void)options;
	(void)reserved;
	if (sigwalk_asgct_init(vm) != 0 ||
	    (*vm)->GetEnv(vm, (void **)&jvmti, JVMTI_VERSION_1_2) != JNI_OK)
		return JNI_ERR;
	(*jvmti)->SetEventCallbacks(jvmti, &callbacks, sizeof(callbacks));
	for (size_t i = 0; i < sizeof(events) / sizeof(events[0]); i++)
		(*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE, events[i], NULL);
	return JNI_OK;
}
