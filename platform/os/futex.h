/* futex.h - a lock in one word, which is free at zero. Context: thread.
 *
 * The C library's own skips its atomic instructions while it knows of only one thread. */
#pragma once

#include <linux/futex.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
	FUTEX_FREE,
	FUTEX_HELD,
	FUTEX_AWAITED,
};

static inline void futex_wake(const atomic_uint *word, int threads)
{
	syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, threads);
}

static inline bool futex_try_lock(atomic_uint *lock)
{
	return atomic_compare_exchange_strong(lock, &(unsigned){ FUTEX_FREE }, FUTEX_HELD);
}

static inline void futex_lock(atomic_uint *lock)
{
	if (!futex_try_lock(lock))
		while (atomic_exchange(lock, FUTEX_AWAITED) != FUTEX_FREE)
			syscall(SYS_futex, lock, FUTEX_WAIT_PRIVATE, FUTEX_AWAITED, NULL);
}

static inline void futex_unlock(atomic_uint *lock)
{
	if (atomic_exchange(lock, FUTEX_FREE) == FUTEX_AWAITED)
		futex_wake(lock, 1);
}
