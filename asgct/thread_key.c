#include "asgct/thread_key.h"

#include <limits.h>
#include <stdint.h>

enum {
	MAX_THREAD_BYTES = 65536
};

/* The VM also keeps the address of a thread in Thread.eetop. Zero if it does not. */
static uintptr_t current_thread(jvmtiEnv *jvmti, JNIEnv *jni)
{
	jclass class = (*jni)->FindClass(jni, "java/lang/Thread");
	jfieldID eetop = class ? (*jni)->GetFieldID(jni, class, "eetop", "J") : NULL;
	jthread current;

	if (!eetop)
		(*jni)->ExceptionClear(jni);
	if (!eetop || (*jvmti)->GetCurrentThread(jvmti, &current) != JVMTI_ERROR_NONE)
		return 0;
	return (uintptr_t)(*jni)->GetLongField(jni, current, eetop);
}

bool thread_key_find(jvmtiEnv *jvmti, JNIEnv *jni, pthread_key_t *key, int *env_offset)
{
	uintptr_t thread = current_thread(jvmti, jni);

	if (!thread || (uintptr_t)jni - thread >= MAX_THREAD_BYTES)
		return false;
	*env_offset = (int)((uintptr_t)jni - thread);
	for (*key = 0; *key < PTHREAD_KEYS_MAX; ++*key)
		if ((uintptr_t)pthread_getspecific(*key) == thread)
			return true;
	return false;
}
