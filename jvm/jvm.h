/* jvm.h - connects to a JVM. Context: thread.
 *
 * From JDK 21 any JVMTI environment slows every virtual thread for good. So a HotSpot that the
 * direct walker knows gets none until an event or a walker needs one. */
#pragma once

#include "platform/base/error.h"

#include <jni.h>
#include <stdbool.h>

/* All of these may be called again, in any order, before sampling starts or while it runs. */

/* Once the VM has read its flags. True if it can do without JVMTI. */
bool jvm_notice(const void *in_libjvm);

/* On the thread that creates the VM, as it starts another: lets the walker follow the start. */
void jvm_keep_up(void);

/* From Agent_OnLoad (`running` false), or on a Java thread (true). An agent that is being loaded
 * takes an environment by this, and hears when the VM has started. */
int jvm_connect(JavaVM *vm, bool running, struct error *error);

/* Whether jvm_connect has succeeded. */
bool jvm_is_connected(void);

/* Both are "" in a native host. The program is the main class or jar, without its arguments, which
 * may hold secrets. */
const char *jvm_description(void);
const char *jvm_program(void);
