/* direct.h - readies the walker for a HotSpot VM, stage by stage. Context: thread, one at a time.
 *
 * A stage that fails leaves the walker with native frames only, and says why in the error. One that
 * is done already does nothing. */
#pragma once

#include "platform/base/error.h"

#include <jni.h>

/* Once the VM has read its flags and installed its signal handlers. */
int direct_load(const void *in_libjvm, struct error *error);
/* Once the interpreter exists. */
int direct_find_code(struct error *error);
/* On the thread that creates the VM, at any time: goes as far as the VM has come. */
int direct_keep_up(struct error *error);
/* On a Java thread of a running VM: all that is left. */
int direct_finish(JNIEnv *jni, struct error *error);
