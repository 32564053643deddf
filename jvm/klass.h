/* klass.h - from JNI's classes to HotSpot's own, once its threads and heap are known.
 * Context: a Java thread. */
#pragma once

#include <jni.h>
#include <stdint.h>

/* Zero for NULL, or if the collector gives no chance to read it. */
uintptr_t klass_of(JNIEnv *jni, jclass class);

/* Its first method of that name, or zero. From JDK 26 a jmethodID does not lead there. */
uintptr_t klass_find_method(uintptr_t klass, const char *name);
