#include "jvm/collection.h"

#include "jvm/env.h"
#include "jvm/events.h"
#include "jvm/lookup.h"

#include <stdatomic.h>

static atomic_bool is_asked, is_wanted_at_exit;
static _Atomic(jthread) exit_hook;

void collection_want_at_exit(bool is_wanted)
{
	is_wanted_at_exit = is_wanted;
}

uint64_t collection_ask(void)
{
	is_asked = true;
	return events_apply();
}

static void JNICALL on_thread_start(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread)
{
	if (exit_hook && (*jni)->IsSameObject(jni, thread, exit_hook))
		(*jvmti)->ForceGarbageCollection(jvmti);
}

/* VMDeath is too late: older HotSpots have stopped a concurrent collector by then. The hook runs no
 * Java code, since its start does the work. */
static jthread add_exit_hook(JNIEnv *jni)
{
	jclass threads = lookup_class(jni, "java/lang/Thread");
	jclass runtimes = lookup_class(jni, "java/lang/Runtime");
	jmethodID create = lookup_method(jni, threads, "<init>", "(Ljava/lang/String;)V");
	jmethodID get = lookup_static_method(jni, runtimes, "getRuntime", "()Ljava/lang/Runtime;");
	jmethodID add = lookup_method(jni, runtimes, "addShutdownHook", "(Ljava/lang/Thread;)V");
	jstring name = (*jni)->NewStringUTF(jni, "sigwalk-gc");

	if (lookup_threw(jni) || !create || !get || !add)
		return NULL;

	jthread hook = (*jni)->NewObject(jni, threads, create, name);
	jobject runtime =
		lookup_threw(jni) ? NULL : (*jni)->CallStaticObjectMethod(jni, runtimes, get);

	if (lookup_threw(jni) || !runtime)
		return NULL;
	(*jni)->CallVoidMethod(jni, runtime, add, hook);
	return lookup_threw(jni) ? NULL : (*jni)->NewGlobalRef(jni, hook);
}

void collection_serve(JNIEnv *jni)
{
	static struct env env = {
		.listeners = { { .event = JVMTI_EVENT_THREAD_START, .callback = on_thread_start } },
	};

	if (env_switch(&env, jni, is_wanted_at_exit) && env.is_on && !exit_hook)
		exit_hook = add_exit_hook(jni);
	if (atomic_exchange(&is_asked, false) && env.jvmti)
		(*env.jvmti)->ForceGarbageCollection(env.jvmti);
}
