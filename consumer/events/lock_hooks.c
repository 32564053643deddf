#include "consumer/events/lock_hooks.h"

#include "consumer/events/waits.h"
#include "platform/os/clock.h"
#include "platform/os/interpose.h"
#include "platform/os/thread.h"
#include "sampler/own_sample.h"

#include <errno.h>
#include <sys/param.h>
#include <unistd.h>

/* A stack is taken with the lock held, and would otherwise make the very waits that it counts. */
#define LEAST_THRESHOLD (50 * MICROSECOND)

/* Each with its kind of lock, and its twin that does not wait. */
/* clang-format off */
#define WAITS(X) \
	X(mutex_lock, mutex, mutex_trylock) X(mutex_timedlock, mutex, mutex_trylock) \
	X(mutex_clocklock, mutex, mutex_trylock) \
	X(rwlock_rdlock, rwlock, rwlock_tryrdlock) X(rwlock_timedrdlock, rwlock, rwlock_tryrdlock) \
	X(rwlock_clockrdlock, rwlock, rwlock_tryrdlock) \
	X(rwlock_wrlock, rwlock, rwlock_trywrlock) X(rwlock_timedwrlock, rwlock, rwlock_trywrlock) \
	X(rwlock_clockwrlock, rwlock, rwlock_trywrlock)
/* clang-format on */
#define TRIES(X) X(mutex_trylock, ) X(rwlock_tryrdlock, ) X(rwlock_trywrlock, )

enum {
#define INDEX(name, ...) INDEX_##name,
	WAITS(INDEX) TRIES(INDEX) FUNCTION_COUNT
};

/* None has more arguments than these, and they all go in registers. */
typedef int lock_fn(void *lock, long, long);

static struct interposed functions[FUNCTION_COUNT];
static _Atomic uint64_t sampling_threshold_ns;
static _Atomic pid_t sampling_pid; /* zero while it is off */

__attribute__((noinline)) static void record(uint64_t started_ns, const char *class,
					     struct frame caller)
{
	int saved_errno = errno;
	struct sample_header header =
		waits_draw(clock_ns(CLOCK_MONOTONIC) - started_ns, sampling_threshold_ns);

	if (header.count > 0 && sampling_pid == getpid()) {
		header.tid = (uint32_t)gettid();
		if (!thread_is_ours((pid_t)header.tid))
			own_sample_record(header, class, &caller);
	}
	errno = saved_errno;
}

#define CALL(name) ((lock_fn *)functions[INDEX_##name].original)(lock, b, c)

/* Whatever else trying says, waiting would have said too. */
#define HOOK(name, kind, try)                                                                      \
	static int on_##name(void *lock, long b, long c)                                           \
	{                                                                                          \
		int err = CALL(try);                                                               \
                                                                                                   \
		if (err != EBUSY)                                                                  \
			return err;                                                                \
                                                                                                   \
		uint64_t started_ns = clock_ns(CLOCK_MONOTONIC);                                   \
                                                                                                   \
		err = CALL(name);                                                                  \
		record(started_ns, "Lpthread_" #kind "_t;", FRAME_OF_CALLER());                    \
		return err;                                                                        \
	}
WAITS(HOOK)

#define WAIT_ROW(function, ...) { .name = "pthread_" #function, .replacement = on_##function },
#define TRY_ROW(function, ...) { .name = "pthread_" #function },
static struct interposed functions[FUNCTION_COUNT] = { WAITS(WAIT_ROW) TRIES(TRY_ROW) };

void lock_hooks_switch(bool on, uint64_t threshold_ns)
{
	static struct interposition locks = { .functions = functions, .count = FUNCTION_COUNT };

	sampling_threshold_ns = MAX(threshold_ns, LEAST_THRESHOLD);
	sampling_pid = on ? getpid() : 0;
	interpose_switch(&locks, on);
}
