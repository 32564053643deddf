/* thread_start.h - what thread.c shares with the two kinds of thread. */
#pragma once

#include "platform/os/runtime.h"

enum {
	/* mlockall fills every stack, so they are far smaller than the default. */
	THREAD_STACK_BYTES = 256 << 10
};

/* NULL if there is none to be had. The thread will have the caller's credentials. */
struct own_thread *thread_claim_entry(struct runtime *runtime, struct thread_start start);

/* These two return 0 or -errno. */
int thread_start_bare(struct own_thread **joinable, struct thread_start start);
int thread_start_libc(pthread_t *joinable, struct thread_start start);

void thread_join_bare(struct own_thread *thread);
