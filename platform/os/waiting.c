#include "platform/os/waiting.h"

#include "platform/os/clock.h"
#include "platform/os/futex.h"
#include "platform/os/runtime.h"

#include <limits.h>

bool thread_wait_while(const atomic_uint *word, unsigned value, uint64_t deadline_ns)
{
	struct timespec deadline = clock_timespec(deadline_ns);
	struct own_thread *self = thread_self();

	if (self)
		self->waits_on = word;
	for (following_catch_up(self); *word == value && clock_ns(CLOCK_MONOTONIC) < deadline_ns;
	     runtime_catch_up(self))
		syscall(SYS_futex, word, FUTEX_WAIT_BITSET_PRIVATE, value, &deadline, NULL,
			FUTEX_BITSET_MATCH_ANY);
	if (self)
		self->waits_on = NULL;
	return *word != value;
}

bool thread_wait(struct semaphore *semaphore, uint64_t deadline_ns)
{
	while (thread_wait_while(&semaphore->count, 0, deadline_ns)) {
		unsigned count = semaphore->count;

		if (count && atomic_compare_exchange_strong(&semaphore->count, &count, count - 1))
			return true;
	}
	return false;
}

void thread_post(struct semaphore *semaphore)
{
	semaphore->count++;
	futex_wake(&semaphore->count, 1);
}

bool thread_wait_for_change(struct condition *condition, pthread_mutex_t *lock,
			    uint64_t deadline_ns)
{
	unsigned seen = condition->changes;

	pthread_mutex_unlock(lock);

	bool has_changed = thread_wait_while(&condition->changes, seen, deadline_ns);

	pthread_mutex_lock(lock);
	return has_changed;
}

void thread_announce_change(struct condition *condition)
{
	condition->changes++;
	futex_wake(&condition->changes, INT_MAX);
}

bool thread_wait_for_flag(const atomic_uint *flag, uint64_t deadline_ns)
{
	return thread_wait_while(flag, false, deadline_ns);
}

void thread_set_flag(atomic_uint *flag)
{
	*flag = true;
	futex_wake(flag, INT_MAX);
}

void thread_sleep(uint64_t ns)
{
	static const atomic_uint never;

	thread_wait_while(&never, 0, clock_ns(CLOCK_MONOTONIC) + ns);
}
