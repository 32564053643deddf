#include "asgct/helper.h"

#include "asgct/call.h"
#include "asgct/method_ids.h"
#include "asgct/references.h"
#include "platform/os/clock.h"
#include "platform/os/log.h"
#include "platform/os/runtime.h"
#include "platform/os/thread.h"

#include <sys/param.h>
#include <unistd.h>

#define THREAD_NAME "sigwalk-jvmti"
#define LONGEST_FAREWELL (2 * SECOND)

enum {
	/* Looking for classes that were missed takes at most one part in this many of a CPU. */
	NAMING_COST_RATIO = 200
};

enum phase {
	VM_STARTING,
	VM_LIVE,
	VM_DEAD,
};

static struct {
	JavaVM *vm;
	jvmtiEnv *jvmti;
	_Atomic pid_t pid; /* publishes the connection */
	bool saw_all_threads, tried_asgct;
	void (*on_obstacle)(void);
	const char *_Atomic obstacle;

	_Atomic enum phase phase;
	atomic_bool has_thread;
	struct semaphore wake, gone;

	pthread_mutex_t lock; /* for `polling` */
	struct polling_config polling;
} helper = { .lock = PTHREAD_MUTEX_INITIALIZER };

static bool enable(jvmtiEvent event)
{
	return (*helper.jvmti)->SetEventNotificationMode(helper.jvmti, JVMTI_ENABLE, event, NULL) ==
	       JVMTI_ERROR_NONE;
}

/* Returns the CPU time that it took. */
static uint64_t name_loaded_classes(jvmtiEnv *jvmti, JNIEnv *jni)
{
	uint64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	jclass *classes;
	jint count;

	if (!references_push(jni))
		return 0;
	if ((*jvmti)->GetLoadedClasses(jvmti, &count, &classes) == JVMTI_ERROR_NONE) {
		references_expect(jni, count);
		for (jint i = 0; i < count && helper.phase != VM_DEAD; i++)
			method_ids_name_class(jvmti, jni, classes[i], false);
		(*jvmti)->Deallocate(jvmti, (unsigned char *)classes);
	}
	references_pop(jni);
	return clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
}

/* The events stay on for good: a tick may come at any time after sampling has stopped. */
static void open_asgct(jvmtiEnv *jvmti, JNIEnv *jni)
{
	if (enable(JVMTI_EVENT_CLASS_LOAD) && enable(JVMTI_EVENT_CLASS_PREPARE)) {
		name_loaded_classes(jvmti, jni);
		helper.obstacle = call_open(jvmti, jni, helper.saw_all_threads);
	} else {
		helper.obstacle = "AsyncGetCallTrace needs class events, which this JVM refuses";
	}
	helper.tried_asgct = true;
	if (helper.obstacle)
		helper.on_obstacle();
}

static void JNICALL on_vm_init(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread)
{
	(void)thread;
	thread_word_set(&call_shared.own_env, jni, NULL);
	/* Here if it is already wanted, so that the program's first samples have their frames. */
	if (helper.has_thread)
		open_asgct(jvmti, jni);
	helper.phase = VM_LIVE;
	thread_post(&helper.wake);
}

/* After this a VM may turn its events off and free itself. */
static void JNICALL on_vm_death(jvmtiEnv *jvmti, JNIEnv *jni)
{
	(void)jvmti;
	(void)jni;
	helper.phase = VM_DEAD;
	thread_post(&helper.wake);
	if (helper.has_thread)
		thread_wait(&helper.gone, clock_ns(CLOCK_MONOTONIC) + LONGEST_FAREWELL);
	call_close();
}

/* AsyncGetCallTrace only insists that someone listens. */
static void JNICALL on_class_load(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jclass class)
{
	(void)jvmti;
	(void)jni;
	(void)thread;
	(void)class;
}

static void JNICALL on_class_prepare(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jclass class)
{
	(void)thread;
	method_ids_name_class(jvmti, jni, class, true);
}

static bool take_environment(JavaVM *vm)
{
	const jvmtiEventCallbacks callbacks = { .VMInit = on_vm_init,
						.VMDeath = on_vm_death,
						.ClassLoad = on_class_load,
						.ClassPrepare = on_class_prepare };

	if ((*vm)->GetEnv(vm, (void **)&helper.jvmti, JVMTI_VERSION_1_2) != JNI_OK)
		return false;
	method_ids_prepare(helper.jvmti);
	(*helper.jvmti)->SetEventCallbacks(helper.jvmti, &callbacks, sizeof(callbacks));
	enable(JVMTI_EVENT_VM_INIT);
	enable(JVMTI_EVENT_VM_DEATH);
	return true;
}

void helper_connect(JavaVM *vm, bool running, void (*on_obstacle)(void))
{
	helper.vm = vm;
	helper.saw_all_threads = !running;
	helper.on_obstacle = on_obstacle;
	helper.phase = running ? VM_LIVE : VM_STARTING;
	helper.wake.count = 0;
	helper.gone.count = 0;
	/* Now if it is starting, because OpenJ9 no longer offers lines once it runs. */
	if (running || take_environment(vm))
		helper.pid = getpid();
}

bool helper_has_vm(void)
{
	return helper.pid && helper.pid == getpid();
}

const char *helper_asgct_obstacle(void)
{
	return helper.obstacle;
}

static struct polling_config current_polling(void)
{
	pthread_mutex_lock(&helper.lock);

	struct polling_config config = helper.polling;

	pthread_mutex_unlock(&helper.lock);
	return config;
}

static void work(JNIEnv *jni)
{
	uint64_t next_round_ns = 0, next_naming_ns = 0;

	if (!helper.tried_asgct)
		open_asgct(helper.jvmti, jni);
	while (helper.phase == VM_LIVE) {
		uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

		if (now_ns >= next_round_ns)
			next_round_ns = polling_round(helper.jvmti, jni, current_polling());
		/* HotSpot posts no event for a class that is prepared while a virtual thread mounts
		 * or unmounts. */
		if (now_ns >= next_naming_ns && method_ids_take_missed())
			next_naming_ns =
				now_ns + NAMING_COST_RATIO * name_loaded_classes(helper.jvmti, jni);
		if (thread_wait(&helper.wake, MIN(next_round_ns, now_ns + SECOND)))
			next_round_ns = 0;
	}
}

static void *run(void *unused)
{
	JavaVMAttachArgs identity = { .version = JNI_VERSION_1_6, .name = THREAD_NAME };
	JavaVM *vm = helper.vm;
	JNIEnv *jni;

	thread_set_background();
	while (helper.phase == VM_STARTING)
		thread_wait(&helper.wake, THREAD_FOR_EVER);
	if (helper.phase == VM_LIVE &&
	    (*vm)->AttachCurrentThreadAsDaemon(vm, (void **)&jni, &identity) == JNI_OK) {
		if (helper.jvmti || take_environment(vm))
			work(jni);
		else
			log_line("no Java frames: this JVM offers no JVMTI");
		(*vm)->DetachCurrentThread(vm);
	} else if (helper.phase == VM_LIVE) {
		log_line("no Java frames: the JVM refused to let a thread attach");
	}
	thread_post(&helper.gone);
	return unused;
}

int helper_start(void)
{
	/* Before the thread looks at the phase: either it sees the VM's death, or is waited for. */
	if (atomic_exchange(&helper.has_thread, true))
		return 0;

	int err = runtime_spawn_for_jvm(THREAD_NAME, run, NULL);

	if (err)
		helper.has_thread = false;
	return err;
}

void helper_poll(struct polling_config config)
{
	if (!helper.has_thread)
		return;
	pthread_mutex_lock(&helper.lock);
	helper.polling = config;
	pthread_mutex_unlock(&helper.lock);
	thread_post(&helper.wake);
}
