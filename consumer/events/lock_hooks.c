#include "consumer/events/lock_hooks.h"

#include "consumer/events/waits.h"
#include "platform/os/clock.h"
#include "platform/os/interpose.h"
#include "platform/os/libc.h"
#include "platform/os/thread.h"
#include "sampler/own_sample.h"

#include <errno.h>
#include <sys/param.h>
#include <unistd.h>

/* A stack is taken with the lock held, and would otherwise make the very waits that it counts. */
#define LEAST_THRESHOLD (50 * MICROSECOND)

/* Anything quicker is no wait, but a lock that its holder takes again, or that readers share. */
#define SHORTEST_WAIT MICROSECOND

/* Each with its kind of lock. */
/* clang-format off */
#define WAITS(X) \
	X(mutex_lock, mutex) X(mutex_timedlock, mutex) X(mutex_clocklock, mutex) \
	X(rwlock_rdlock, rwlock) X(rwlock_timedrdlock, rwlock) X(rwlock_clockrdlock, rwlock) \
	X(rwlock_wrlock, rwlock) X(rwlock_timedwrlock, rwlock) X(rwlock_clockwrlock, rwlock)
/* clang-format on */

enum {
#define INDEX(name, ...) INDEX_##name,
	WAITS(INDEX) FUNCTION_COUNT
};

/* None has more arguments than these, and they all go in registers. */
typedef int lock_fn(void *lock, long, long);

static struct interposed functions[FUNCTION_COUNT];
static _Atomic uint64_t sampling_threshold_ns;
static _Atomic pid_t sampling_pid; /* zero while it is off */

__attribute__((noinline)) static void record(uint64_t waited_ns, const char *class,
					     struct frame caller)
{
	int saved_errno = errno;
	struct sample_header header = waits_draw(waited_ns, sampling_threshold_ns);

	if (header.count > 0 && sampling_pid == getpid()) {
		header.tid = (uint32_t)gettid();
		if (!thread_is_ours((pid_t)header.tid))
			own_sample_record(header, class, &caller);
	}
	errno = saved_errno;
}

#define CALL(name) ((lock_fn *)functions[INDEX_##name].original)(lock, b, c)

#define MAY_WAIT_mutex(lock) libc_mutex_looks_held(lock)
#define MAY_WAIT_rwlock(lock) libc_rwlock_looks_held(lock)

/* The call is the host's own. Trying first would change a robust mutex that cannot be recovered,
 * and can lose a wake-up of an rwlock in glibc 2.25 to 2.29. */
#define HOOK(name, kind)                                                                           \
	static int on_##name(void *lock, long b, long c)                                           \
	{                                                                                          \
		if (!sampling_pid || !MAY_WAIT_##kind(lock))                                       \
			return CALL(name);                                                         \
                                                                                                   \
		uint64_t started_ns = clock_ns(CLOCK_MONOTONIC);                                   \
		int err = CALL(name);                                                              \
		uint64_t waited_ns = clock_ns(CLOCK_MONOTONIC) - started_ns;                       \
                                                                                                   \
		if (waited_ns >= SHORTEST_WAIT)                                                    \
			record(waited_ns, "Lpthread_" #kind "_t;", FRAME_OF_CALLER());             \
		return err;                                                                        \
	}
WAITS(HOOK)

#define ROW(function, ...) { .name = "pthread_" #function, .replacement = on_##function },
static struct interposed functions[FUNCTION_COUNT] = { WAITS(ROW) };
static struct interposition locks = { .functions = functions, .count = FUNCTION_COUNT };

void lock_hooks_keep(void)
{
	interpose_for_good(&locks);
}

int lock_hooks_switch(bool on, uint64_t threshold_ns)
{
	sampling_threshold_ns = MAX(threshold_ns, LEAST_THRESHOLD);
	sampling_pid = on ? getpid() : 0;
	return interpose_switch(&locks, on);
}
