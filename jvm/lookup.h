/* lookup.h - JNI look-ups that leave no exception pending. Context: a Java thread.
 *
 * Each returns NULL for what is not there, and accepts a NULL class, so a chain is checked once. */
#pragma once

#include "walker/hotspot/layout.h"

#include <jni.h>
#include <stdbool.h>
#include <stdint.h>

/* True, and cleared, if the last JNI call threw. */
bool lookup_threw(JNIEnv *jni);

jclass lookup_class(JNIEnv *jni, const char *name);
/* A global reference, for a class of the JDK. */
jclass lookup_lasting_class(JNIEnv *jni, const char *name);
jfieldID lookup_field(JNIEnv *jni, jclass class, const char *name, const char *type);
jmethodID lookup_method(JNIEnv *jni, jclass class, const char *name, const char *signature);
jmethodID lookup_static_method(JNIEnv *jni, jclass class, const char *name, const char *signature);

/* HotSpot's global reference is the address of a slot, with a tag in its low bits. */
static inline uintptr_t lookup_slot_of(jobject global)
{
	return (uintptr_t)global & ~(uintptr_t)3;
}

/* HotSpot's id of an instance field is its offset above some tag bits. */
static inline int lookup_offset_of(jfieldID field)
{
	return (int)((uintptr_t)field >> hotspot.heap.field_tag_bits);
}
