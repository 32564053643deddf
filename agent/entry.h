#pragma once

#include "platform/base/error.h"

#include <jni.h>

/* Context: a Java thread, before the main method. Does for -javaagent what -agentpath does. */
int entry_start_from_jar(JNIEnv *jni, const char *text, struct error *error);
