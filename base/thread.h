/* thread.h - sigwalk's own threads inside a host. */
#pragma once

#include <pthread.h>

/* Context: thread. The new thread blocks every signal but faults, so that it never takes one
 * that was meant for the host. `name` is at most 15 bytes. Returns 0 or -errno. */
int thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument);
