/* alloc.h - the alloc event, from the JVM's own heap sampler. Context: our Java thread. */
#pragma once

#include <jni.h>
#include <stdint.h>

/* `interval` is the mean number of bytes between samples; zero is off. `version` is the JDK's. */
void alloc_switch(JNIEnv *jni, uint64_t interval, int version);
