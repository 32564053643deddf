/* thread.h - starting sigwalk's own threads. Context: thread. */
#pragma once

#include "platform/os/waiting.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* The new thread shares the caller's descriptor table, and blocks every signal but faults, so that
 * it never takes one that was meant for the host. It is detached if `thread` is NULL. `name` is at
 * most 15 bytes, and lasts. Returns 0 or -errno. */
int thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument);

/* The same, detached and with room on its stack for a JVM or for exit handlers. */
int thread_start_for_host_code(const char *name, void *(*run)(void *), void *argument);

/* As thread_start, detached and with a new table: see descriptors_unshare. */
int thread_start_with_own_table(const char *name, void *(*run)(void *), void *argument,
				bool keeps_standard);

/* Whether thread_start started it. */
bool thread_is_ours(pid_t tid);

/* Says that the calling thread's work is no reason for an exit to wait. */
void thread_set_background(void);
