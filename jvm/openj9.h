/* openj9.h - makes the direct walker ready for OpenJ9. Context: thread; one at a time. */
#pragma once

#include "platform/base/error.h"

#include <jvmti.h>
#include <stdbool.h>

/* Whether its VM is loaded in this process. */
bool openj9_is_loaded(void);

/* Reads the JDK's j9ddr.dat. */
int openj9_load(struct error *error);

/* Context: Agent_OnLoad. OpenJ9 switches its heap sampler off for good unless it is asked for now.
 */
void openj9_keep_heap_sampler(JavaVM *vm);
/* Context: a Java thread, once the VM has started. */
void openj9_check_heap_sampler(jvmtiEnv *jvmti);

/* Context: a Java thread, once the VM has started. Does nothing unless openj9_load has succeeded.
 * The walker is ready once it has agreed with the VM on a stack. */
int openj9_finish(jvmtiEnv *jvmti, JNIEnv *jni, struct error *error);
