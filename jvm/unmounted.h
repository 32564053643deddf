/* unmounted.h - the wall records of virtual threads that are off their carriers: what each waits
 * for, and what those do that hold a lock. Context: our Java thread, while they can be listed. */
#pragma once

#include "sampler/sample.h"

#include <jvmti.h>

/* The header has its count and amount. */
void unmounted_record(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, struct sample_header header);

/* Samples those whose locks others have been found waiting for. */
void unmounted_sample_holders(jvmtiEnv *jvmti, JNIEnv *jni, uint64_t interval_ns);
