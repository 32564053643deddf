/* virtual.h - virtual threads: their wall time while off a carrier, and their labels. */
#pragma once

#include <jni.h>
#include <stdint.h>

/* Context: our Java thread, on JDK 21 and later. Samples some of the threads that are not mounted,
 * for all their time since the last call. Returns how long to wait before the next. An interval of
 * zero ends the series. */
uint64_t virtual_sample(JNIEnv *jni, uint64_t interval_ns);

/* Context: a virtual thread, before it sets a label. Only the first call does any work. */
void virtual_prepare_labels(JNIEnv *jni);
