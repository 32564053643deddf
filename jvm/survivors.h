/* survivors.h - follows sampled objects, through weak references, until they are collected.
 *
 * An object counts as in use once it has survived a collection that looked at it. Not every pause
 * is one, so the proof is that some object of its own age or younger has died. */
#pragma once

#include "sampler/weight.h"

#include <jni.h>
#include <stdbool.h>
#include <stdint.h>

enum {
	SURVIVORS_SLOTS = 8192
};

/* Context: the thread that allocated it. Returns a ticket, or zero if the object is not followed.
 * Those of objects followed at one time differ modulo SURVIVORS_SLOTS. */
uint32_t survivors_add(JNIEnv *jni, jobject object, struct weight weight);

/* Context: the collector, at the end of each pause. */
void survivors_note_pause(void);

/* Context: our Java thread, for these two. */

/* Forgets the objects that have been collected, if there has been a pause. */
void survivors_sweep(JNIEnv *jni);
void survivors_forget_all(JNIEnv *jni);

/* Context: any thread. Until then nothing can be in use. */
bool survivors_have_seen_collection(void);

/* Context: any thread; it never waits for the JVM. False once the object is no longer followed. The
 * weight is zero until it has survived a collection. */
bool survivors_weigh(uint32_t ticket, struct weight *in_use);
