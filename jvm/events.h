/* events.h - runs the jobs that events have inside the JVM, such as switching its heap sampler.
 *
 * Only a Java thread can, and it may be held at a safepoint. So callers leave word for one of ours,
 * which exists only once such an event has been asked for. */
#pragma once

#include "platform/base/error.h"
#include "platform/base/event.h"

#include <jvmti.h>
#include <stdint.h>

struct jvm_job_config {
	bool is_on;
	uint64_t interval;
	int jdk;
};

struct jvm_job {
	int first_jdk; /* if it needs a later one than its event does */
	/* Context: our Java thread. It runs after any change, on or off, and again when it asks to:
	 * it returns how long it can rest. */
	uint64_t (*run)(JNIEnv *jni, const struct jvm_job_config *config);
};

/* Context: any thread, for these five. They never wait for the JVM. */

/* Says why this process cannot give one of the events, if so. */
int events_check(unsigned events, struct error *error);
/* For a program that may go on to start a JVM: events_check then refuses nothing for want of one.
 */
void events_allow_native_host(void);
/* `job` may be NULL. It takes effect with events_apply, or once there is a JVM. */
void events_set_job(enum event event, const struct jvm_job *job, bool is_on, uint64_t interval);
/* Returns the round of jobs that will run for it. */
uint64_t events_apply(void);
bool events_has_served(uint64_t round);

/* Context: any thread, once there is a JVM. */
void events_connect(int jdk);
/* From then on events_check refuses `alloc`, with this text. */
void events_refuse_alloc(const char *reason);
/* Context: any. Zero in a native program. */
int events_jdk(void);

/* Context: a Java thread, for these two. */

/* Once the VM runs and the walker is ready. */
void events_start(JNIEnv *jni);
/* Waits a while for the jobs to take effect, and for what is owed to be recorded. */
void events_settle(void);
