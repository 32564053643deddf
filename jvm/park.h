/* park.h - sees platform threads park, for which JVMTI has no event. Context: our Java thread. */
#pragma once

#include <jni.h>
#include <stdbool.h>

/* The native method Unsafe.park. */
typedef void JNICALL park_fn(JNIEnv *jni, jobject unsafe, jboolean is_absolute, jlong time);

/* The JVM's own, once park_bind has been called. */
extern park_fn *_Atomic park_original;

/* Has the JVM call `park` instead, or its own again for NULL. It does nothing but on HotSpot. */
void park_bind(JNIEnv *jni, park_fn *park);
