/* trial.h - holds the walker to a JVM's own stack traces, for a version that nobody has checked. */
#pragma once

#include "platform/base/error.h"

#include <jvmti.h>

/* Context: a Java thread. Runs a little Java code until it has been
 * compiled, or for a fraction of a second. Fails if any of its stacks is walked wrongly. */
int trial_run(JNIEnv *jni, struct error *error);
/* Compares one stack of interpreted frames with what JVMTI gives. */
int trial_run_on_openj9(jvmtiEnv *jvmti, JNIEnv *jni, struct error *error);
