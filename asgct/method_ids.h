/* method_ids.h - a capped table from opaque jmethodIDs to names, files and lines.
 *
 * An id can be asked about only while its class is loaded, and only by a Java thread. So Java
 * threads name methods early, and the consumer, which never enters the JVM, looks them up. */
#pragma once

#include "walker/hotspot/method.h"

#include <jvmti.h>

/* Context: thread. Asks for the capabilities that give files and lines. Call it once for each
 * environment that is passed below. */
void method_ids_prepare(jvmtiEnv *jvmti);

/* Context: a Java thread, holding no ring claim, for these two. */

/* Creates and names the ids of a prepared class. Unless it `is_new`, names that the table has for
 * those ids are taken to be its own. */
void method_ids_name_class(jvmtiEnv *jvmti, JNIEnv *jni, jclass class, bool is_new);
/* Names those of a stack's methods that the table lacks. */
void method_ids_name_frames(jvmtiEnv *jvmti, JNIEnv *jni, const jvmtiFrameInfo *frames,
			    size_t count);

/* Context: thread, for these two. */

/* Ends the trace in a mark if it is full. */
void method_ids_put_frames(struct trace *trace, const jvmtiFrameInfo *frames, size_t count);
/* Labels the sample with a name from GetThreadInfo, whatever its tid. Goes before the frames. */
void method_ids_put_thread_name(struct trace *trace, const char *name);

/* Context: the consumer. NULL if the id has no name. Valid until the next call. */
const struct method_copy *method_ids_find(uintptr_t id);
/* Context: any. True if an id had no name since the last call. */
bool method_ids_take_missed(void);
