/* thread_key.h - finds where HotSpot keeps its threads, without asking its exported tables. */
#pragma once

#include <jvmti.h>
#include <pthread.h>
#include <stdbool.h>

/* Context: a platform thread of a running VM; it makes two local references. The VM keeps each of
 * its threads under `key`, and a Java thread has its JNIEnv at `env_offset` within. */
bool thread_key_find(jvmtiEnv *jvmti, JNIEnv *jni, pthread_key_t *key, int *env_offset);
