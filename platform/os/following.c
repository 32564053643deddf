#include "platform/os/following.h"

#include "platform/base/array.h"
#include "platform/os/clock.h"
#include "platform/os/futex.h"
#include "platform/os/runtime.h"
#include "platform/os/thread.h"

#include <limits.h>
#include <string.h>
#include <sys/eventfd.h>

#define POLL_NS (50 * MICROSECOND)

static struct credentials *version(struct following *following, unsigned number)
{
	return &following->versions[number % ARRAY_COUNT(following->versions)];
}

static bool is_behind(const struct own_thread *thread, unsigned newest)
{
	return (int)(newest - thread->followed) > 0;
}

/* The C library has changed the ids of its own threads. One that set them again could undo the
 * host's next change. */
static bool libc_has_changed(const struct own_thread *thread, const struct credentials *old,
			     const struct credentials *wanted)
{
	if (thread->start.style & THREAD_BARE ||
	    old->keeps_capabilities != wanted->keeps_capabilities)
		return false;

	struct capabilities own = credentials_capabilities(thread->tid);

	return memcmp(&own, &wanted->capabilities, sizeof(own)) == 0;
}

static void publish(struct runtime *runtime, const struct credentials *wanted, bool is_by_libc)
{
	struct following *following = &runtime->following;
	unsigned last = following->newest;
	const struct credentials *old = version(following, last);

	if (last && memcmp(old, wanted, sizeof(*wanted)) == 0)
		return;

	unsigned number = ++following->claimed;

	*version(following, number) = *wanted;
	runtime_for_each_thread(thread, runtime)
		if (is_by_libc && thread->tid && thread->followed == last &&
		    libc_has_changed(thread, old, wanted))
			thread->followed = number;
	following->newest = number;
}

/* False if there are none. */
static bool wake_those_behind(struct runtime *runtime)
{
	bool has_any = false;

	runtime_for_each_thread(thread, runtime) {
		const atomic_uint *word = thread->waits_on;

		if (!thread->tid || !is_behind(thread, runtime->following.newest))
			continue;
		has_any = true;
		if (word)
			futex_wake(word, INT_MAX);
	}
	return has_any;
}

void following_lead(uint64_t timeout_ns)
{
	struct runtime *runtime = runtime_current;
	uint64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + timeout_ns;
	struct credentials own;

	credentials_of_caller(&own);
	if (!runtime_is_here(runtime))
		return;
	publish(runtime, &own, true);
	while (wake_those_behind(runtime) && clock_ns(CLOCK_MONOTONIC) < deadline_ns) {
		runtime_wake();
		thread_sleep(POLL_NS);
	}
}

void following_catch_up(struct own_thread *self)
{
	struct following *following = self ? &runtime_current->following : NULL;

	for (unsigned newest; self && is_behind(self, newest = following->newest);) {
		credentials_adopt(version(following, newest));
		self->followed = newest;
	}
}

int following_wake_event(void)
{
	struct following *following = &runtime_current->following;

	if (!following->wake_event)
		following->wake_event = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) + 1;
	return following->wake_event - 1;
}

void following_relay(void)
{
	struct runtime *runtime = runtime_current;

	following_catch_up(thread_self());
	if (runtime->following.newest && wake_those_behind(runtime) &&
	    runtime->following.wake_event)
		eventfd_write(runtime->following.wake_event - 1, 1);
}

void following_watch(void)
{
	uint64_t own = credentials_capabilities(0).permitted;
	struct credentials first;

	if (own && own & ~credentials_capabilities(getpid()).permitted &&
	    credentials_of_first_thread(&first))
		publish(runtime_current, &first, false);
}
