/* java_waiters.h - polls for the waits that no event of the JVM tells of.
 *
 * A thread that takes a lock back after notify or signal sleeps through the start of that wait, and
 * one that was stuck before the event came on reports nothing. Each poll that finds such a thread
 * counts for the time since the last. The polls also take the open waits of virtual threads, which
 * the consumer cannot walk. */
#pragma once

#include <jvmti.h>
#include <stdint.h>

/* Context: the thread in question, as it begins to wait in or for a monitor. Only the JVM's events
 * tell which that is. */
void java_waiters_note_monitor(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jobject monitor);

/* Context: our Java thread, for these two. */

/* Before the event comes on. */
void java_waiters_forget(void);
/* Returns how long to rest before the next call. */
uint64_t java_waiters_poll(jvmtiEnv *jvmti, JNIEnv *jni, int jdk);
