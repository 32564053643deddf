/* call.h - walks through the VM's own AsyncGetCallTrace. */
#pragma once

#include "api/include/sigwalk_asgct.h"
#include "platform/os/thread_word.h"
#include "sampler/shared.h"

#include <jvmti.h>

/* Context: signal, holding a ring claim. As walk_interrupted. */
void asgct_walk(const ucontext_t *context, unsigned depth, struct trace *trace);

/* Context: a Java thread, once ClassLoad events are on and the loaded classes have their ids.
 * Lets asgct_walk call the VM. Returns NULL, or the reason why it must not. `saw_all_threads` is
 * false after a late attach. */
const char *call_open(jvmtiEnv *jvmti, JNIEnv *jni, bool saw_all_threads);
/* Context: thread. Returns once no handler is inside the VM. */
void call_close(void);

/* Shared by the two halves. */

typedef void call_fn(struct sigwalk_call_trace *trace, jint depth, void *ucontext);

extern struct call_shared {
	call_fn *_Atomic function; /* publishes the rest */
	/* Java frames lie on a stack of their own, so a native walk does not meet them. */
	bool stacks_are_separate;
	/* How to find the JNIEnv of a thread that did not announce itself, if `functions` is set.
	 */
	pthread_key_t thread_key;
	uintptr_t env_offset, functions;
	/* A continuation's root, and the carrier's frame below it. NULL before virtual threads. */
	jmethodID continuation_enter, continuation_enter_special;
	/* Set from a Java thread's start to its end. GetEnv is not safe in a handler. */
	struct thread_word own_env;
} call_shared;
