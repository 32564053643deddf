/* thread.h - sigwalk's own threads inside a host. */
#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdint.h>

/* Context: thread. The new thread blocks every signal but faults, so that it never takes one
 * that was meant for the host. `name` is at most 15 bytes. Returns 0 or -errno. */
int thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument);

/* Context: thread. These wait until a CLOCK_MONOTONIC deadline, and are false if it came first. A
 * thread that was not joined is detached. */
bool thread_wait(sem_t *signal, uint64_t deadline_ns);
bool thread_join_by(pthread_t thread, uint64_t deadline_ns);
