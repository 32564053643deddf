#include "consumer/events/lock_hooks.h"

#include "consumer/events/open_waits.h"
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

/* Each with how it tells that the lock is held, and the lock's type. C11's is a pthread mutex. */
/* clang-format off */
#define MUTEX(X, name) X(name, mutex, "pthread_mutex_t")
#define RWLOCK(X, name) X(name, rwlock, "pthread_rwlock_t")
#define WAITS(X) \
	MUTEX(X, pthread_mutex_lock) MUTEX(X, pthread_mutex_timedlock) MUTEX(X, pthread_mutex_clocklock) \
	RWLOCK(X, pthread_rwlock_rdlock) RWLOCK(X, pthread_rwlock_timedrdlock) \
	RWLOCK(X, pthread_rwlock_clockrdlock) RWLOCK(X, pthread_rwlock_wrlock) \
	RWLOCK(X, pthread_rwlock_timedwrlock) RWLOCK(X, pthread_rwlock_clockwrlock) \
	X(mtx_lock, mutex, "mtx_t") X(mtx_timedlock, mutex, "mtx_t")
/* clang-format on */

enum {
#define INDEX(name, ...) INDEX_##name,
	WAITS(INDEX) FUNCTION_COUNT
};

/* None has more arguments than these, and they all go in registers. */
typedef int lock_fn(void *lock, long, long);

static struct interposed functions[FUNCTION_COUNT];
static _Atomic uint64_t sampling_threshold_ns;
static atomic_bool is_musl;
static _Atomic pid_t sampling_pid; /* zero while it is off */

static void record(struct sample_header header, const char *class, const struct frame *caller)
{
	int saved_errno = errno;

	if (header.count > 0 && sampling_pid == getpid()) {
		header.tid = (uint32_t)gettid();
		if (!thread_is_ours((pid_t)header.tid))
			own_sample_record(header, class, caller);
	}
	errno = saved_errno;
}

__attribute__((noinline)) static int wait_and_record(lock_fn *call, void *lock, long b, long c,
						     const char *class, struct frame caller)
{
	struct own_wait wait = open_waits_begin_native(class, &caller);
	int err = call(lock, b, c);

	record(open_waits_end(wait, sampling_threshold_ns, SHORTEST_WAIT), class, &caller);
	return err;
}

#define MAY_WAIT_mutex(lock) libc_mutex_looks_held(lock, is_musl)
#define MAY_WAIT_rwlock(lock) libc_rwlock_looks_held(lock)

/* The call is the host's own. Trying first would change a robust mutex that cannot be recovered,
 * and can lose a wake-up of an rwlock in glibc 2.25 to 2.29. */
#define HOOK(name, kind, type)                                                                     \
	FRAME_KEPT static int on_##name(void *lock, long b, long c)                                \
	{                                                                                          \
		lock_fn *call = functions[INDEX_##name].original;                                  \
                                                                                                   \
		return sampling_pid && MAY_WAIT_##kind(lock)                                       \
			       ? wait_and_record(call, lock, b, c, "L" type ";",                   \
						 FRAME_OF_CALLER())                                \
			       : call(lock, b, c);                                                 \
	}
WAITS(HOOK)

#define ROW(function, ...) { .name = #function, .replacement = on_##function },
static struct interposed functions[FUNCTION_COUNT] = { WAITS(ROW) };
static struct interposition locks = { .functions = functions, .count = FUNCTION_COUNT };

void lock_hooks_keep(bool is_in_main)
{
	interpose_for_good(&locks, is_in_main);
}

int lock_hooks_switch(bool on, uint64_t threshold_ns)
{
	is_musl = objects_never_unload();
	sampling_threshold_ns = MAX(threshold_ns, LEAST_THRESHOLD);
	sampling_pid = on ? getpid() : 0;
	return interpose_switch(&locks, on);
}
