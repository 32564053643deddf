#include "asgct/call.h"

#include "asgct/openj9.h"
#include "asgct/thread_key.h"
#include "platform/os/clock.h"

#include <dlfcn.h>

/* OpenJ9's JavaVM points into another library than the one that exports the function. */
static call_fn *find_function(void)
{
	void *libjvm = dlopen("libjvm.so", RTLD_LAZY | RTLD_NOLOAD);

	return (call_fn *)dlsym(libjvm ? libjvm : RTLD_DEFAULT, "AsyncGetCallTrace");
}

static void find_silent_threads(jvmtiEnv *jvmti, JNIEnv *jni)
{
	int env_offset;

	if (thread_key_find(jvmti, jni, &call_shared.thread_key, &env_offset)) {
		call_shared.env_offset = (uintptr_t)env_offset;
		call_shared.functions = (uintptr_t)*jni;
	}
}

static jmethodID find_in_continuation(JNIEnv *jni, const char *name, const char *signature)
{
	jclass class = (*jni)->FindClass(jni, "jdk/internal/vm/Continuation");
	jmethodID id = class ? (*jni)->GetStaticMethodID(jni, class, name, signature) : NULL;

	if (!id)
		(*jni)->ExceptionClear(jni);
	return id;
}

static void study_hotspot(jvmtiEnv *jvmti, JNIEnv *jni)
{
	find_silent_threads(jvmti, jni);
	call_shared.continuation_enter =
		find_in_continuation(jni, "enter", "(Ljdk/internal/vm/Continuation;Z)V");
	call_shared.continuation_enter_special =
		find_in_continuation(jni, "enterSpecial", "(Ljdk/internal/vm/Continuation;ZZ)V");
}

const char *call_open(jvmtiEnv *jvmti, JNIEnv *jni, bool saw_all_threads)
{
	call_fn *function = find_function();
	const char *obstacle = NULL;

	if (!function)
		return "this JVM has no AsyncGetCallTrace";
	call_shared.stacks_are_separate = openj9_is_running(jvmti);
	if (call_shared.stacks_are_separate)
		obstacle = openj9_obstacle(jvmti);
	else
		study_hotspot(jvmti, jni);
	if (!obstacle && !saw_all_threads && !call_shared.functions)
		obstacle = "AsyncGetCallTrace cannot reach this JVM's threads after a late attach";
	if (!obstacle)
		call_shared.function = function;
	return obstacle;
}

void call_close(void)
{
	if (atomic_exchange(&call_shared.function, NULL) && sampler_shared.rings)
		ringbuf_synchronize(sampler_shared.rings, SECOND);
}
