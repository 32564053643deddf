/* polling.h - samples Java threads through JVMTI, without signals. It is the last resort: the VM
 * stops a thread only at a safepoint, so time shows there and not where it was spent. */
#pragma once

#include <jvmti.h>
#include <stdint.h>

struct polling_config {
	uint64_t cpu_interval_ns, wall_interval_ns; /* zero: off */
	unsigned depth;
};

/* Context: the helper thread. Returns when the next round is due, on CLOCK_MONOTONIC. */
uint64_t polling_round(jvmtiEnv *jvmti, JNIEnv *jni, struct polling_config config);

/* Context: any. The process's CPU time since the last call that polling has left in no sample. */
uint64_t polling_take_unsampled_ns(void);
