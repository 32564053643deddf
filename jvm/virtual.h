/* virtual.h - virtual threads: their wall time while off a carrier, and their labels. */
#pragma once

#include <jvmti.h>
#include <stdbool.h>
#include <stdint.h>

enum {
	VIRTUAL_FIRST_JDK = 21
};

/* Context: a Java thread. Thread.threadId() of any thread, or zero if that cannot be read. */
uint64_t virtual_id_of(JNIEnv *jni, jthread thread);

struct slot;

typedef void virtual_visit_fn(JNIEnv *jni, jthread thread, void *context);

/* Context: our Java thread, from that JDK on, for these four. */

/* Each visit has a frame of its own for local references. */
void virtual_for_each(JNIEnv *jni, virtual_visit_fn *visit, void *context);
/* Any other thread is sampled by the wall thread, or by a signal. */
bool virtual_is_unmounted(JNIEnv *jni, jthread thread);
/* A local reference to the thread of a slot, which may be NULL. NULL unless it is in a span. */
jthread virtual_in_span(JNIEnv *jni, const struct slot *slot);
/* Samples some of the threads that are not mounted,
 * for all their time since the last call. Returns how long to wait before the next. An interval of
 * zero ends the series. */
uint64_t virtual_sample(JNIEnv *jni, uint64_t interval_ns);

/* Context: a virtual thread, after it has begun a span and before it ends that. */
void virtual_after_span_begins(JNIEnv *jni, uint64_t span);
void virtual_before_span_ends(JNIEnv *jni, uint64_t thread, uint64_t span);

/* Context: a virtual thread, before it sets a label. Only the first call does any work. */
void virtual_prepare_labels(JNIEnv *jni);
