/* locks.h - what a parked thread waits for, in java.util.concurrent. Context: a Java thread. */
#pragma once

#include <jvmti.h>
#include <stdbool.h>

/* False if the classes are not as expected. The other functions then find no lock. */
bool locks_find_classes(JNIEnv *jni);

/* Whatever the thread parks for, or NULL. */
jobject locks_blocker(JNIEnv *jni, jthread thread);
/* NULL if the thread parks for something else, such as a condition, a latch or a pool's work. */
jobject locks_awaited(JNIEnv *jni, jthread thread);
/* The lock that a thread must take back, if it has been signalled while it awaits a condition and
 * another holds that lock. The thread sleeps through that change. It runs Java code. */
jobject locks_awaited_again(JNIEnv *jni, jthread thread);
