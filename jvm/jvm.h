/* jvm.h - everything that talks to a JVM through JVMTI and JNI. Context: thread. */
#pragma once

#include "base/error.h"

#include <jni.h>
#include <stdbool.h>

/* Call from Agent_OnLoad (`running` false) or Agent_OnAttach (true), before sampling starts or
 * while it runs. Later calls do nothing. */
int jvm_connect(JavaVM *vm, bool running, struct error *error);

/* Both are "" in a native host. The program is the main class or jar, without its arguments, which
 * may hold secrets. */
const char *jvm_description(void);
const char *jvm_program(void);
