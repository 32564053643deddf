#include "agent/engine/unwinder.h"

#include "platform/os/clock.h"
#include "platform/os/thread.h"
#include "walker/native/libunwind.h"

static void *load(void *is_loaded)
{
	libunwind_load();
	thread_set_flag(is_loaded);
	return NULL;
}

void unwinder_load(uint64_t timeout_ns)
{
	/* The child of a fork never tries again: it may have got the loader half changed. */
	static atomic_bool is_tried;
	static atomic_uint is_loaded;

	if (!atomic_exchange(&is_tried, true) &&
	    thread_start(NULL, "sigwalk-load", load, &is_loaded) == 0)
		thread_wait_for_flag(&is_loaded, clock_ns(CLOCK_MONOTONIC) + timeout_ns);
}
