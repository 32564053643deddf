/* threads.h - finds a J9VMThread, and reads its java.lang.Thread. Context: signal. */
#pragma once

#include "platform/arch/guard.h"
#include "walker/trace.h"

/* The caller's, or zero. */
uintptr_t openj9_current_thread(struct guard *guard);

pid_t openj9_tid_of(struct guard *guard, uintptr_t thread);

/* Compiled code runs on a Java stack, which has no guard page and may have only 8 KiB left. If the
 * caller is on one, returns the top of what is free of the thread's own stack. Otherwise NULL. */
void *openj9_free_machine_stack(const sigset_t *blocked);

/* These two are of the virtual thread, if one is mounted. */

/* Appends a TRACE_THREAD_NAME item, or nothing. */
void openj9_put_thread_name(struct guard *guard, uintptr_t thread, struct trace *trace);
/* Zero if it is not known. */
uint64_t openj9_thread_id(struct guard *guard, uintptr_t thread);
