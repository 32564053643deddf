/* bare_thread.h - a thread of which the C library knows nothing. Context: thread. */
#pragma once

#include <stdatomic.h>
#include <sys/types.h>

/* Fills in what the processor's ABI, glibc and musl read around a thread pointer before any call.
 * The memory on both sides of it is zeroed. */
void bare_thread_prepare(void *pointer);

/* The system call clone, which musl's wrapper refuses for a thread. The thread ends when `run`
 * returns. `*tid` is for CLONE_PARENT_SETTID and CLONE_CHILD_CLEARTID. Returns its id, or -errno.
 */
long bare_thread_clone(unsigned long flags, void *stack_top, _Atomic pid_t *tid, void *pointer,
		       void (*run)(void *), void *argument);
