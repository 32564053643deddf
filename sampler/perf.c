#include "sampler/perf.h"

#include "os/clock.h"
#include "os/thread.h"
#include "sampler/threads.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
	MAX_EVENTS = 256,
	MAX_KERNEL_RINGS = 64,
	DESCRIPTOR_SHARE = 16, /* events take at most one descriptor in this many */
	PLENTY_OF_EVENTS = 64,
	MAX_KERNEL_FRAMES = 64,
	KERNEL_RING_MAPPING = ARCH_PAGE + KERNEL_RING_BYTES,
};

static struct perf_state {
	bool wanted, warming, ready, kernel_allowed;
	struct fd keeper; /* while one event exists, others open quickly */
	size_t events, max_events, kernel_rings;
} perf;

static struct perf_event_attr clock_event(uint64_t period_ns)
{
	return (struct perf_event_attr){ .size = sizeof(struct perf_event_attr),
					 .type = PERF_TYPE_SOFTWARE,
					 .config = PERF_COUNT_SW_CPU_CLOCK,
					 .sample_period = period_ns,
					 .disabled = 1,
					 .exclude_kernel = 1,
					 .remove_on_exec = 1 };
}

static int open_event(struct perf_event_attr *event, pid_t tid)
{
	return (int)syscall(SYS_perf_event_open, event, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

/* The kernel checks permission before it looks for the thread, and is slow only after that. */
static bool is_allowed(bool in_kernel)
{
	struct perf_event_attr event = clock_event(SECOND);

	event.exclude_kernel = !in_kernel;
	return open_event(&event, INT_MAX) < 0 && errno == ESRCH;
}

static size_t affordable_events(void)
{
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_NOFILE, &limit);
	limit.rlim_cur /= DESCRIPTOR_SHARE;
	return limit.rlim_cur < MAX_EVENTS ? limit.rlim_cur : MAX_EVENTS;
}

int perf_choose_engine(enum engine_kind wanted, struct error *error)
{
	if (wanted == ENGINE_AUTO)
		return is_allowed(true) && affordable_events() >= PLENTY_OF_EVENTS ? ENGINE_PERF
										   : ENGINE_TIMER;
	if (wanted == ENGINE_PERF && !is_allowed(false))
		return error_from_errno(error,
					"engine=perf needs Linux 5.13, kernel.perf_event_paranoid "
					"at 2 or less and no seccomp filter against it; "
					"engine=timer needs none of these. perf_event_open");
	return wanted;
}

static void *warm_up(void *unused)
{
	struct perf_event_attr event = clock_event(SECOND);
	int number = open_event(&event, 0);

	threads_lock();
	perf.warming = false;
	perf.ready = fd_adopt(&perf.keeper, number) == 0;
	perf.kernel_allowed = is_allowed(true);
	perf.max_events = affordable_events();
	if (!perf.wanted)
		perf_stop();
	threads_unlock();
	return unused;
}

void perf_start(void)
{
	pthread_t thread;

	if (perf.wanted)
		return;
	perf.wanted = true;
	if (!perf.warming && thread_start(&thread, "sigwalk-perf", warm_up, NULL) == 0) {
		perf.warming = true;
		pthread_detach(thread);
	}
}

void perf_stop(void)
{
	perf.wanted = perf.ready = false;
	fd_close(&perf.keeper);
}

/* It ticks once and stops, until perf_end_first_period: a thread that blocks the signal must not
 * be left with a period of microseconds. */
static bool signal_once(struct thread *thread)
{
	struct f_owner_ex owner = { .type = F_OWNER_TID, .pid = thread->tid };
	int number = thread->perf.number;
	uint64_t id;

	if (fcntl(number, F_SETOWN_EX, &owner) != 0 || fcntl(number, F_SETFL, O_ASYNC) != 0 ||
	    ioctl(number, PERF_EVENT_IOC_ID, &id) != 0)
		return false;
	relaxed_store(thread->perf_id, id);
	relaxed_store(thread->perf_number, number);
	relaxed_store(thread->perf_first, true);
	relaxed_store(thread->perf_on, true);
	return ioctl(number, PERF_EVENT_IOC_REFRESH, 1) == 0;
}

void perf_open(struct thread *thread, uint64_t first_ns)
{
	if (!perf.ready || perf.events >= perf.max_events)
		return;

	struct perf_event_attr event = clock_event(first_ns);
	int number = open_event(&event, thread->tid);

	if (number < 0)
		return;
	fcntl(number, F_SETSIG, sampler_shared.signal);
	if (fd_adopt(&thread->perf, number) != 0)
		return;
	perf.events++;
	if (!signal_once(thread))
		perf_close(thread);
}

void perf_close(struct thread *thread)
{
	if (!thread->perf.held)
		return;

	int number = fd_get(&thread->perf);

	relaxed_store(thread->perf_on, false);
	relaxed_store(thread->perf_first, false);
	/* A child's copy of the descriptor would keep it ticking. */
	if (number >= 0)
		ioctl(number, PERF_EVENT_IOC_DISABLE, 0);
	fd_close(&thread->perf);
	perf.events--;
}

void perf_check(struct thread *thread)
{
	if (!thread->perf.held || fd_get(&thread->perf) >= 0)
		return;
	perf_close(thread);
	/* The next perf_start warms up again. */
	if (perf.ready && fd_get(&perf.keeper) < 0)
		perf_stop();
}

/* Mapped read-only and written backwards, the ring keeps the latest stacks with no reader's help.
 * The mapping holds the event, so no descriptor is kept. */
void perf_open_kernel_ring(struct thread *thread)
{
	if (!perf.ready || !perf.kernel_allowed || thread->kernel_ring ||
	    perf.kernel_rings >= MAX_KERNEL_RINGS)
		return;

	struct perf_event_attr event = clock_event(sampler_shared.cpu_interval_ns);

	event.disabled = event.exclude_kernel = 0;
	event.exclude_user = event.exclude_callchain_user = event.write_backward = 1;
	event.sample_type = PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER;
	event.sample_regs_user = INTERRUPTED_PERF_REGISTERS;
	event.sample_max_stack = MAX_KERNEL_FRAMES;

	int number = open_event(&event, thread->tid);

	if (number < 0)
		return;

	void *ring = mmap(NULL, KERNEL_RING_MAPPING, PROT_READ, MAP_SHARED, number, 0);

	close(number);
	if (ring == MAP_FAILED)
		return;
	thread->kernel_ring = ring;
	perf.kernel_rings++;
}

void perf_close_kernel_ring(struct thread *thread)
{
	void *ring = atomic_exchange(&thread->kernel_ring, NULL);

	if (!ring)
		return;
	perf.kernel_rings--;
	/* Only the thread's own handler reads it, under a claim. Better to leak than to fault. */
	if (thread->life == THREAD_GONE || ringbuf_synchronize(sampler_shared.rings, SECOND))
		munmap(ring, KERNEL_RING_MAPPING);
}

void perf_give_up_if_scarce(struct thread *thread)
{
	if (perf.events > perf.max_events / 2)
		perf_close(thread);
	if (perf.kernel_rings > MAX_KERNEL_RINGS / 2 && relaxed_load(thread->kernel_ring))
		perf_close_kernel_ring(thread);
}

void perf_forked(void)
{
	threads_for_each(thread)
		fd_close(&thread->perf);
	fd_close(&perf.keeper);
	perf = (struct perf_state){ 0 };
}
