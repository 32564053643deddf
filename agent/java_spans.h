#pragma once

#include <jni.h>

/* Context: a Java thread. Binds the native methods of java.sigwalk.Spans, or throws. */
void java_spans_bind_hooks(JNIEnv *jni, jclass spans);
