#include "agent/engine/unwinder.h"

#include "platform/os/clock.h"
#include "platform/os/loader_lock.h"
#include "platform/os/runtime.h"
#include "walker/native/libunwind.h"

/* The child of a fork never tries again: it may have got the loader half changed. */
static atomic_bool is_tried;

void unwinder_open_if_alone(void)
{
	if (runtime_current->keeper.kind != KEEPER_LIBC && !atomic_exchange(&is_tried, true))
		libunwind_open();
}

static void open_library(void *unused)
{
	(void)unused;
	libunwind_open();
}

static void *load(void *is_loaded)
{
	loader_lock_load(open_library, NULL);
	libunwind_prepare();
	thread_set_flag(is_loaded);
	return NULL;
}

void unwinder_load(uint64_t timeout_ns)
{
	static atomic_uint is_loaded;

	if (runtime_current->keeper.kind != KEEPER_LIBC || atomic_exchange(&is_tried, true))
		libunwind_prepare();
	else if (runtime_spawn_with_libc(THREAD_OWN_TABLE, "sigwalk-load", load, &is_loaded) == 0)
		thread_wait_for_flag(&is_loaded, clock_ns(CLOCK_MONOTONIC) + timeout_ns);
}
