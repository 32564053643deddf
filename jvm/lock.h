/* lock.h - the lock event: waits for monitors and java.util.concurrent locks.
 * Context: our Java thread. */
#pragma once

#include <jni.h>
#include <stdbool.h>
#include <stdint.h>

/* Waits of at least `threshold_ns` are all recorded, and shorter ones are sampled. */
void lock_switch(JNIEnv *jni, bool on, uint64_t threshold_ns);
