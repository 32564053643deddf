/* openj9.h - what OpenJ9 demands of whoever calls its AsyncGetCallTrace. Context: a Java thread.
 *
 * It aborts unless ClassLoad events are on (helper.c), the JNIEnv is the current thread's
 * (call.sig.c), and it handles faults itself (here). */
#pragma once

#include <jvmti.h>
#include <stdbool.h>

bool openj9_is_running(jvmtiEnv *jvmti);
/* NULL, or the reason why this OpenJ9's AsyncGetCallTrace must not be called. */
const char *openj9_obstacle(jvmtiEnv *jvmti);
