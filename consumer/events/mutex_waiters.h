/* mutex_waiters.h - polls for the waits for a pthread mutex that pass through no hook.
 *
 * The C library takes a mutex back inside pthread_cond_wait, and a thread that was stuck before the
 * event came on makes no call. The kernel tells which futex each thread sleeps on. Each poll that
 * finds such a thread counts for the time since the last. Context: the consumer. */
#pragma once

struct polls;
struct sampler;

/* `*polls` is NULL while they are off. Returns 0 or -errno. */
int mutex_waiters_start(struct sampler *sampler, struct polls **polls);
void mutex_waiters_stop(struct sampler *sampler, struct polls **polls);
