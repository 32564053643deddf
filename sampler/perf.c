#include "sampler/perf.h"

#include "platform/os/clock.h"
#include "platform/os/descriptors.h"
#include "platform/os/perf_event.h"
#include "sampler/kernel.h"
#include "sampler/threads.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* How long a thread keeps its events without ticking, when they are scarce. */
#define IDLE_NS SECOND

enum {
	MAX_EVENTS = 256,
	MAX_KERNEL_RINGS = 64,
	DESCRIPTOR_SHARE = 4, /* events take at most one descriptor in this many */
};

static struct perf_event_attr clock_event(uint64_t period_ns)
{
	return (struct perf_event_attr){ .type = PERF_TYPE_SOFTWARE,
					 .config = PERF_COUNT_SW_CPU_CLOCK,
					 .sample_period = period_ns,
					 .disabled = 1,
					 .exclude_kernel = 1,
					 .remove_on_exec = 1 };
}

/* The kernel checks permission before it looks for the thread, and is slow only after that. */
static bool is_allowed(bool in_kernel)
{
	struct perf_event_attr event = clock_event(SECOND);

	event.exclude_kernel = !in_kernel;
	return perf_event_open(&event, INT_MAX, -1) < 0 && errno == ESRCH;
}

int perf_check_allowed(struct error *error)
{
	if (is_allowed(false))
		return 0;
	return error_from_errno(error, "engine=perf needs Linux 5.13, kernel.perf_event_paranoid "
				       "at 2 or less and no seccomp filter against it; "
				       "engine=timer needs none of these. perf_event_open");
}

/* The first event on a quiet system can take tens of milliseconds to open. */
static void start(struct perf *perf)
{
	struct perf_event_attr event = clock_event(SECOND);

	*perf = (struct perf){ .is_started = true,
			       .keeper = perf_event_open(&event, 0, -1),
			       .kernel_allowed = is_allowed(true),
			       .max_events = descriptors_affordable(DESCRIPTOR_SHARE, MAX_EVENTS) };
}

static void close_ticking(struct perf *perf, struct thread *thread)
{
	if (!thread->perf_on)
		return;
	close(thread->perf_number);
	thread->perf_on = false;
	perf->events--;
}

static void open_ticking(struct perf *perf, struct thread *thread)
{
	struct f_owner_ex owner = { .type = F_OWNER_TID, .pid = thread->tid };
	struct perf_event_attr event = clock_event(sampler_shared.cpu_interval_ns);
	int number =
		perf->events < perf->max_events ? perf_event_open(&event, thread->tid, -1) : -1;

	if (number < 0)
		return;
	sampler_shared.perf_hints[number % PERF_HINTS] =
		(uint32_t)(thread - sampler_shared.threads);
	thread->perf_number = number;
	thread->perf_on = true;
	perf->events++;
	if (fcntl(number, F_SETSIG, sampler_shared.signal) != 0 ||
	    fcntl(number, F_SETOWN_EX, &owner) != 0 || fcntl(number, F_SETFL, O_ASYNC) != 0 ||
	    ioctl(number, PERF_EVENT_IOC_ENABLE, 0) != 0)
		close_ticking(perf, thread);
}

static void open_kernel_ring(struct perf *perf, struct thread *thread)
{
	if (!perf->kernel_allowed || thread->kernel_ring || perf->kernel_rings >= MAX_KERNEL_RINGS)
		return;
	thread->kernel_ring = kernel_ring_open(thread->tid, -1);
	perf->kernel_rings += thread->kernel_ring != NULL;
}

static void close_kernel_ring(struct perf *perf, struct thread *thread)
{
	perf->kernel_rings -= thread->kernel_ring != NULL;
	kernel_ring_close(&thread->kernel_ring);
}

static void close_events(struct perf *perf, struct thread *thread)
{
	close_ticking(perf, thread);
	close_kernel_ring(perf, thread);
}

static bool take_flag(_Atomic bool *flag)
{
	bool set = relaxed_load(*flag);

	if (set)
		relaxed_store(*flag, false);
	return set;
}

/* Waiting for a tick spares the threads that are idle or block the signal. */
static void tend_thread(struct perf *perf, struct thread *thread, uint64_t now_ns)
{
	if (thread->life != THREAD_ALIVE || thread->timer_signal != sampler_shared.signal) {
		close_events(perf, thread);
	} else if (take_flag(&thread->ticked)) {
		thread->active_at_ns = now_ns;
		if (!thread->perf_on)
			open_ticking(perf, thread);
		if (take_flag(&thread->ticked_in_kernel))
			open_kernel_ring(perf, thread);
	} else if (thread->active_at_ns + IDLE_NS < now_ns) {
		if (perf->events > perf->max_events / 2)
			close_ticking(perf, thread);
		if (perf->kernel_rings > MAX_KERNEL_RINGS / 2)
			close_kernel_ring(perf, thread);
	}
}

void perf_tend(struct perf *perf, uint64_t now_ns)
{
	if (!perf->is_started)
		start(perf);
	threads_for_each(thread)
		tend_thread(perf, thread, now_ns);
}

void perf_stop(struct perf *perf)
{
	if (!perf->is_started)
		return;
	threads_for_each(thread)
		close_events(perf, thread);
	descriptors_close(&perf->keeper);
	perf->is_started = false;
}
