/* waiting.h - how sigwalk's threads wait for each other. Context: thread.
 *
 * By futexes: not every C library can wait on the monotonic clock, and these are no cancellation
 * points. All start zeroed. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define THREAD_FOR_EVER (UINT64_MAX / 4)

struct semaphore {
	atomic_uint count;
};

struct condition {
	atomic_uint changes;
};

/* Deadlines are of CLOCK_MONOTONIC. These three are false if the deadline came first. */
bool thread_wait(struct semaphore *semaphore, uint64_t deadline_ns);
bool thread_wait_for_change(struct condition *condition, pthread_mutex_t *lock,
			    uint64_t deadline_ns);
/* Any number of threads may wait for a flag, which stays set. */
bool thread_wait_for_flag(const atomic_uint *flag, uint64_t deadline_ns);

/* What ends each of those waits. They take no lock. */
void thread_post(struct semaphore *semaphore);
void thread_announce_change(struct condition *condition);
void thread_set_flag(atomic_uint *flag);

/* False if the word still holds `value` at the deadline. */
bool thread_wait_while(const atomic_uint *word, unsigned value, uint64_t deadline_ns);

void thread_sleep(uint64_t ns);
