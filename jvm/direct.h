/* direct.h - readies the walker for a HotSpot VM, stage by stage. Context: thread.
 *
 * A stage that fails leaves the walker with native frames only, and says why in the error. */
#pragma once

#include "base/error.h"

#include <jvmti.h>

/* As soon as the agent is loaded. */
int direct_load(JavaVM *vm, struct error *error);
/* Once the interpreter exists. Later calls do nothing. */
int direct_find_code(struct error *error);
/* On a platform thread of a running VM. */
int direct_find_threads(jvmtiEnv *jvmti, JNIEnv *jni, struct error *error);
