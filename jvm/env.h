/* env.h - a JVMTI environment for one job, which costs nothing until it is switched on.
 * Context: a Java thread.
 *
 * What is newer than JDK 8 is numbered here as the JVMTI specification has it, so that a library
 * built with any JDK's headers serves them all. */
#pragma once

#include <jvmti.h>
#include <stdbool.h>
#include <stdint.h>

#define CAN_GENERATE_MONITOR_EVENTS (UINT64_C(1) << 28)
#define CAN_GENERATE_GARBAGE_COLLECTION_EVENTS (UINT64_C(1) << 31)
#define CAN_GENERATE_SAMPLED_OBJECT_ALLOC_EVENTS (UINT64_C(1) << 43)
#define CAN_SUPPORT_VIRTUAL_THREADS (UINT64_C(1) << 44)

enum {
	ENV_SAMPLED_OBJECT_ALLOC = 86,
	ENV_VIRTUAL_THREAD_END = 88,
	ENV_MAX_LISTENERS = 3,
};

struct env {
	uint64_t capabilities;
	struct env_listener {
		int event;
		const char *extension; /* its id, in place of a standard event */
		void *callback;
	} listeners[ENV_MAX_LISTENERS];
	jvmtiEnv *jvmti; /* NULL until it is first on */
	bool is_on;
};

/* One thread at a time. False if the JVM refuses. Callbacks may still be running after `off`. */
bool env_switch(struct env *env, JNIEnv *jni, bool on);

/* JDK 11 and later. */
void env_set_heap_sampling_interval(const struct env *env, jint bytes);
