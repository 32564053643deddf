#include "platform/os/waiting.h"

#include "platform/os/clock.h"

#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

/* False if the word still holds `value` at the deadline. */
static bool wait_while(const atomic_uint *word, unsigned value, uint64_t deadline_ns)
{
	struct timespec deadline = clock_timespec(deadline_ns);

	while (*word == value && clock_ns(CLOCK_MONOTONIC) < deadline_ns)
		syscall(SYS_futex, word, FUTEX_WAIT_BITSET_PRIVATE, value, &deadline, NULL,
			FUTEX_BITSET_MATCH_ANY);
	return *word != value;
}

static void wake(atomic_uint *word, int threads)
{
	syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, threads);
}

bool thread_wait(struct semaphore *semaphore, uint64_t deadline_ns)
{
	while (wait_while(&semaphore->count, 0, deadline_ns)) {
		unsigned count = semaphore->count;

		if (count && atomic_compare_exchange_strong(&semaphore->count, &count, count - 1))
			return true;
	}
	return false;
}

void thread_post(struct semaphore *semaphore)
{
	semaphore->count++;
	wake(&semaphore->count, 1);
}

bool thread_wait_for_change(struct condition *condition, pthread_mutex_t *lock,
			    uint64_t deadline_ns)
{
	unsigned seen = condition->changes;

	pthread_mutex_unlock(lock);

	bool has_changed = wait_while(&condition->changes, seen, deadline_ns);

	pthread_mutex_lock(lock);
	return has_changed;
}

void thread_announce_change(struct condition *condition)
{
	condition->changes++;
	wake(&condition->changes, INT_MAX);
}

bool thread_wait_for_flag(const atomic_uint *flag, uint64_t deadline_ns)
{
	return wait_while(flag, false, deadline_ns);
}

void thread_set_flag(atomic_uint *flag)
{
	*flag = true;
	wake(flag, INT_MAX);
}

void thread_sleep(uint64_t ns)
{
	static const atomic_uint never;

	wait_while(&never, 0, clock_ns(CLOCK_MONOTONIC) + ns);
}
