/* references.h - frames of JNI local references, for a thread that never returns to Java.
 * Context: a Java thread. */
#pragma once

#include <jni.h>
#include <stdbool.h>

enum {
	REFERENCES_SPARE = 32
};

/* False when out of memory. */
static inline bool references_push(JNIEnv *jni)
{
	if ((*jni)->PushLocalFrame(jni, REFERENCES_SPARE) == JNI_OK)
		return true;
	(*jni)->ExceptionClear(jni);
	return false;
}

static inline void references_pop(JNIEnv *jni)
{
	(*jni)->PopLocalFrame(jni, NULL);
}

/* Declares those that JVMTI has just made, or -Xcheck:jni would complain on the host's stdout. */
static inline void references_expect(JNIEnv *jni, jint count)
{
	if ((*jni)->EnsureLocalCapacity(jni, count + REFERENCES_SPARE) != JNI_OK)
		(*jni)->ExceptionClear(jni);
}
