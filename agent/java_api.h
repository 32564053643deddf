/* java_api.h - what the files of native methods share. Context: a Java thread. */
#pragma once

#include "platform/base/error.h"

#include <jni.h>

/* In true UTF-8, as file names need it, and empty for null. To be freed. NULL when out of memory.
 */
char *java_api_text(JNIEnv *jni, jstring string);

/* A library that System.load brought has not met its JVM yet. */
int java_api_connect(JNIEnv *jni, struct error *error);
