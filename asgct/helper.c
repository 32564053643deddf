#include "asgct/helper.h"

#include "asgct/call.h"
#include "asgct/method_ids.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/thread.h"

#include <unistd.h>

#define THREAD_NAME "sigwalk-jvmti"
#define LONGEST_FAREWELL (2 * SECOND)

enum phase {
	VM_STARTING,
	VM_LIVE,
	VM_DEAD,
};

static struct {
	JavaVM *vm;
	jvmtiEnv *jvmti;
	_Atomic pid_t pid; /* publishes the connection */
	bool saw_all_threads;
	void (*on_obstacle)(void);
	const char *_Atomic obstacle;

	_Atomic enum phase phase;
	atomic_bool has_thread;
	sem_t wake, gone;

	pthread_mutex_t lock; /* for `polling` */
	struct polling_config polling;
} helper = { .lock = PTHREAD_MUTEX_INITIALIZER };

static bool enable(jvmtiEvent event)
{
	return (*helper.jvmti)->SetEventNotificationMode(helper.jvmti, JVMTI_ENABLE, event, NULL) ==
	       JVMTI_ERROR_NONE;
}

static void JNICALL on_vm_init(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread)
{
	(void)jvmti;
	(void)thread;
	call_own_env = jni;
	helper.phase = VM_LIVE;
	sem_post(&helper.wake);
}

/* After this a VM may turn its events off and free itself. */
static void JNICALL on_vm_death(jvmtiEnv *jvmti, JNIEnv *jni)
{
	(void)jvmti;
	(void)jni;
	helper.phase = VM_DEAD;
	sem_post(&helper.wake);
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
	method_ids_name_class(jvmti, jni, class);
}

void helper_connect(JavaVM *vm, bool running, void (*on_obstacle)(void))
{
	const jvmtiEventCallbacks callbacks = { .VMInit = on_vm_init,
						.VMDeath = on_vm_death,
						.ClassLoad = on_class_load,
						.ClassPrepare = on_class_prepare };

	if ((*vm)->GetEnv(vm, (void **)&helper.jvmti, JVMTI_VERSION_1_2) != JNI_OK)
		return;
	helper.vm = vm;
	helper.saw_all_threads = !running;
	helper.on_obstacle = on_obstacle;
	helper.phase = running ? VM_LIVE : VM_STARTING;
	sem_init(&helper.wake, 0, 0);
	sem_init(&helper.gone, 0, 0);
	/* Now, because OpenJ9 no longer offers these once it runs. */
	method_ids_prepare(helper.jvmti);
	(*helper.jvmti)->SetEventCallbacks(helper.jvmti, &callbacks, sizeof(callbacks));
	enable(JVMTI_EVENT_VM_INIT);
	enable(JVMTI_EVENT_VM_DEATH);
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

static void name_loaded_classes(jvmtiEnv *jvmti, JNIEnv *jni)
{
	jclass *classes;
	jint count;

	if ((*jvmti)->GetLoadedClasses(jvmti, &count, &classes) != JVMTI_ERROR_NONE)
		return;
	polling_expect_references(jni, count);
	for (jint i = 0; i < count && helper.phase == VM_LIVE; i++)
		method_ids_name_class(jvmti, jni, classes[i]);
	(*jvmti)->Deallocate(jvmti, (unsigned char *)classes);
}

/* The events stay on for good: a tick may come at any time after sampling has stopped. */
static const char *open_asgct(jvmtiEnv *jvmti, JNIEnv *jni)
{
	if (!enable(JVMTI_EVENT_CLASS_LOAD) || !enable(JVMTI_EVENT_CLASS_PREPARE))
		return "AsyncGetCallTrace needs class events, which this JVM refuses";
	if ((*jni)->PushLocalFrame(jni, POLLING_SPARE_REFERENCES) != JNI_OK) {
		(*jni)->ExceptionClear(jni);
		return "the JVM is out of memory";
	}
	name_loaded_classes(jvmti, jni);

	const char *obstacle = call_open(jvmti, jni, helper.saw_all_threads);

	(*jni)->PopLocalFrame(jni, NULL);
	return obstacle;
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
	helper.obstacle = open_asgct(helper.jvmti, jni);
	if (helper.obstacle)
		helper.on_obstacle();
	while (helper.phase == VM_LIVE)
		thread_wait(&helper.wake, polling_round(helper.jvmti, jni, current_polling()));
}

static void *run(void *unused)
{
	JavaVMAttachArgs identity = { .version = JNI_VERSION_1_6, .name = THREAD_NAME };
	JavaVM *vm = helper.vm;
	JNIEnv *jni;

	while (helper.phase == VM_STARTING)
		sem_wait(&helper.wake);
	if (helper.phase == VM_LIVE &&
	    (*vm)->AttachCurrentThreadAsDaemon(vm, (void **)&jni, &identity) == JNI_OK) {
		work(jni);
		(*vm)->DetachCurrentThread(vm);
	} else if (helper.phase == VM_LIVE) {
		log_line("no Java frames: the JVM refused to let a thread attach");
	}
	sem_post(&helper.gone);
	return unused;
}

int helper_start(void)
{
	pthread_t thread;

	/* Before the thread looks at the phase: either it sees the VM's death, or is waited for. */
	if (atomic_exchange(&helper.has_thread, true))
		return 0;

	int err = thread_start(&thread, THREAD_NAME, run, NULL);

	if (err)
		helper.has_thread = false;
	else
		pthread_detach(thread);
	return err;
}

void helper_poll(struct polling_config config)
{
	if (!helper.has_thread)
		return;
	pthread_mutex_lock(&helper.lock);
	helper.polling = config;
	pthread_mutex_unlock(&helper.lock);
	sem_post(&helper.wake);
}
