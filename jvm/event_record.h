/* event_record.h - puts the events that the JVM reports into the rings. Context: a Java thread. */
#pragma once

#include "sampler/sampler.h"
#include "sampler/slots.h"

#include <jvmti.h>

/* Set on our own Java thread, whose allocations and waits are not the program's. */
void event_record_mute(bool is_muted);
bool event_record_is_muted(void);

/* The calling thread's stack, labels and spans, with `class` as the leaf frame. */
void event_record_own(jvmtiEnv *jvmti, JNIEnv *jni, struct sample_header header, jclass class);

struct other_thread {
	jthread thread;
	const struct slots_copy *copy;
	/* The rest may be NULL. */
	const char *signature; /* of a class for the leaf frame */
	/* Asked once the stack has been taken. The sample is recorded only if it says so. */
	bool (*is_still_due)(void *context);
	void *context;
};

/* Another thread's stack, as JVMTI gives it. Context: our Java thread. */
void event_record_other(jvmtiEnv *jvmti, JNIEnv *jni, struct sample_header header,
			const struct other_thread *other);
