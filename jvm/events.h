/* events.h - switches the events that come from the JVM: alloc, lock, and the wall time of virtual
 * threads that are not mounted.
 *
 * Only a Java thread can, and it may be held at a safepoint. So callers leave word for one of ours,
 * which exists only once such an event has been asked for. */
#pragma once

#include "base/error.h"
#include "base/event.h"

#include <jvmti.h>
#include <stdint.h>

struct events_config {
	unsigned events; /* EVENT_BITs */
	uint64_t interval[EVENT_COUNT];
};

/* Context: any thread, for these three. They never wait for the JVM. */

/* Says why this process cannot give one of the events, if so. */
int events_check(unsigned events, struct error *error);
/* For a program that may go on to start a JVM: events_check then refuses nothing for want of one.
 */
void events_allow_native_host(void);
void events_configure(const struct events_config *config);

/* Context: as the agent is loaded. */
void events_connect(JavaVM *vm, jvmtiEnv *jvmti);

/* Context: a Java thread, for these two. */

/* Once the VM runs and the walker is ready. */
void events_start(jvmtiEnv *jvmti, JNIEnv *jni);
/* Waits a while for the configuration to take effect, and for what is owed to be recorded. */
void events_settle(void);
