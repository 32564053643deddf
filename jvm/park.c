#include "jvm/park.h"

#include "jvm/env.h"
#include "jvm/event_record.h"
#include "jvm/klass.h"
#include "jvm/lookup.h"
#include "walker/hotspot/layout.h"
#include "walker/hotspot/peek.h"
#include "walker/hotspot/vmstructs.h"

#include <dlfcn.h>

park_fn *_Atomic park_original;

static jclass unsafe;
static park_fn *wanted;

/* HotSpot keeps a native method's code in the word after the Method. It may be another agent's. */
static bool find_original(JNIEnv *jni)
{
	struct guard guard = { 0 };
	Dl_info library;

	if (!hotspot_reached(HOTSPOT_OBJECTS))
		return false;
	if (!unsafe)
		unsafe = lookup_lasting_class(jni, hotspot.version > 8 ? "jdk/internal/misc/Unsafe"
								       : "sun/misc/Unsafe");

	uintptr_t method = klass_find_method(klass_of(jni, unsafe), "park");
	int size = vmstructs_size("Method");
	void *code = size > 0 ? (void *)peek(&guard, method + size) : NULL;

	if (!code || !dladdr(code, &library))
		return false;
	park_original = code;
	return true;
}

static void JNICALL on_wait(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jobject object,
			    jlong timeout)
{
	const JNINativeMethod park = { "park", "(ZJ)V", wanted };

	(void)jvmti;
	(void)thread;
	(void)object;
	(void)timeout;
	if (event_record_is_muted()) {
		(*jni)->RegisterNatives(jni, unsafe, &park, 1);
		lookup_threw(jni);
	}
}

/* Unless the JDK's own code is the caller, rebinding one of its methods prints a warning on the
 * host's stdout. So it is done from an event inside Object.wait. */
static void bind_under_jdk_frames(JNIEnv *jni)
{
	static struct env env = {
		.capabilities = CAN_GENERATE_MONITOR_EVENTS,
		.listeners = { { .event = JVMTI_EVENT_MONITOR_WAIT, .callback = on_wait } },
	};
	jmethodID wait = lookup_method(jni, unsafe, "wait", "(JI)V");
	jobject monitor = (*jni)->NewByteArray(jni, 0);

	if (lookup_threw(jni) || !wait || (*jni)->MonitorEnter(jni, monitor) != JNI_OK)
		return;
	if (env_switch(&env, jni, true))
		(*jni)->CallVoidMethod(jni, monitor, wait, (jlong)0, (jint)1);
	lookup_threw(jni);
	env_switch(&env, jni, false);
	(*jni)->MonitorExit(jni, monitor);
}

void park_bind(JNIEnv *jni, park_fn *park)
{
	if (!park_original && !find_original(jni))
		return;
	wanted = park ? park : park_original;
	bind_under_jdk_frames(jni);
}
