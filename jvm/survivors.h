/* survivors.h - follows sampled objects, through weak references, until they are collected.
 *
 * An object counts as in use once it has survived a collection that looked at it. Not every pause
 * is one, so the proof is that some object of its own age or younger has died. */
#pragma once

#include "jvm/humongous.h"
#include "sampler/weight.h"

#include <jni.h>
#include <stdbool.h>
#include <stdint.h>

enum {
	SURVIVORS_SLOTS = 8192
};

struct sampled_object {
	jobject object;
	uint64_t size;
	struct weight weight;
	struct humongous humongous; /* if it is one */
};

/* A weak reference keeps an object from some collections, if it has at least `least_size`. Until
 * such objects have survived a full look, they may take only `bytes` between them. The others are
 * weighed up for those that are left out. */
struct survivors_bound {
	uint64_t least_size, bytes;
	/* One of these sizes may keep a far larger page in use, so only that many are followed. */
	uint64_t paged_over, paged_up_to, pages;
};

void survivors_set_bound(struct survivors_bound wanted);

/* Context: the thread that allocated it. Returns a ticket, or zero if the object is not followed.
 * Those of objects followed at one time differ modulo SURVIVORS_SLOTS. */
uint32_t survivors_add(JNIEnv *jni, struct sampled_object sampled);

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
/* Context: any thread. All that is followed, but has not survived a collection yet. */
struct weight survivors_weigh_unexamined(void);
