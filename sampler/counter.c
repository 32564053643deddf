#include "sampler/counter.h"

#include "platform/base/array.h"
#include "platform/os/descriptors.h"
#include "platform/os/proc.h"
#include "platform/os/runtime.h"
#include "platform/os/tasks.h"
#include "platform/os/thread.h"
#include "sampler/counter_kind.h"
#include "walker/hotspot/layout.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>

enum {
	NATIVE_STACK_BYTES = 16 << 10,
	JAVA_STACK_BYTES = 32 << 10,
	/* The second is what any user may lock for each CPU. */
	LARGEST_RING = 4 << 20,
	USUAL_RING = 512 << 10,
	SMALLEST_RING = 128 << 10,
	ALL_RINGS = 16 << 20,
	/* The code that a copy returns to must not have time to go. */
	POLL_MS = 10,
	/* For the rest of sigwalk. */
	SPARE_DESCRIPTORS = 64,
};

struct opening {
	struct counter *counter;
	struct perf_event_attr attributes;
	pid_t *tids;
	size_t tid_count, tid_capacity;
};

static void unmap_rings(struct counter *counter)
{
	for (size_t cpu = 0; cpu < counter->cpus; cpu++) {
		struct perf_event_mmap_page *ring = counter->rings[cpu];

		if (ring)
			munmap(ring, ring->data_offset + ring->data_size);
		counter->rings[cpu] = NULL;
	}
}

/* All have one size, since the limit on locked memory is for their sum. */
static bool map_rings(struct counter *counter, size_t size)
{
	for (size_t cpu = 0; cpu < counter->cpus; cpu++) {
		int fd = counter->holders[cpu].fd;
		void *ring = fd < 0 ? NULL
				    : mmap(NULL, (size_t)getpagesize() + size,
					   PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

		if (ring == MAP_FAILED) {
			unmap_rings(counter);
			return false;
		}
		counter->rings[cpu] = ring;
	}
	return true;
}

static int open_rings(struct counter *counter, struct error *error)
{
	struct perf_event_attr holder = { .type = PERF_TYPE_SOFTWARE,
					  .config = PERF_COUNT_SW_DUMMY,
					  .exclude_kernel = 1,
					  .watermark = 1,
					  .wakeup_watermark = SMALLEST_RING,
					  .use_clockid = 1,
					  .clockid = CLOCK_MONOTONIC };
	size_t cpus = proc_cpu_numbers();

	counter->holders = calloc(cpus, sizeof(*counter->holders));
	counter->rings = calloc(cpus, sizeof(*counter->rings));
	if (!counter->holders || !counter->rings)
		return error_set(error, ENOMEM, "out of memory");
	while (counter->cpus < cpus) {
		size_t cpu = counter->cpus++;
		int fd = perf_event_open(&holder, 0, (int)cpu);

		counter->holders[cpu] = (struct pollfd){ .fd = fd, .events = POLLIN };
		/* One that is offline has no ring. */
		if (fd < 0 && errno != ENODEV)
			return error_from_errno(error, "cannot open the event %s",
						event_name(counter->event));
	}

	size_t size = LARGEST_RING;

	while (size > USUAL_RING && size * cpus > ALL_RINGS)
		size /= 2;
	for (; size >= SMALLEST_RING; size /= 2)
		if (map_rings(counter, size))
			return 0;
	return error_from_errno(error,
				"the event %s needs locked memory for each CPU: raise "
				"kernel.perf_event_mlock_kb or 'ulimit -l'",
				event_name(counter->event));
}

static void add_thread(long tid, void *context)
{
	struct opening *opening = context;

	if (!thread_is_ours((pid_t)tid) &&
	    array_reserve(opening->tids, opening->tid_capacity, opening->tid_count + 1))
		opening->tids[opening->tid_count++] = (pid_t)tid;
}

static bool open_event(struct opening *opening, pid_t tid, size_t cpu)
{
	struct counter *counter = opening->counter;

	if (!array_reserve(counter->fds, counter->fd_capacity, counter->fd_count + 1))
		return false;

	int fd = perf_event_open(&opening->attributes, tid, (int)cpu);

	if (fd < 0)
		return errno == ESRCH;
	counter->fds[counter->fd_count++] = fd;
	return ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, counter->holders[cpu].fd) == 0;
}

/* They are listed first, or a thread that had inherited the event would get it again. */
static int open_events(struct opening *opening, struct error *error)
{
	struct counter *counter = opening->counter;
	const char *name = event_name(counter->event);

	tasks_list(add_thread, opening);

	size_t needed = opening->tid_count * counter->cpus + SPARE_DESCRIPTORS;

	if (descriptors_affordable(1, needed) < needed)
		return error_set(
			error, EMFILE,
			"the event %s takes a descriptor for each thread and CPU: raise the "
			"process's 'ulimit -n' to %zu",
			name, needed);
	for (size_t i = 0; i < opening->tid_count; i++)
		for (size_t cpu = 0; cpu < counter->cpus; cpu++)
			if (counter->rings[cpu] && !open_event(opening, opening->tids[i], cpu))
				return error_from_errno(error, "cannot open the event %s", name);
	return 0;
}

static void *keep_draining(void *argument)
{
	struct counter *counter = argument;

	while (counter->has_thread) {
		poll(counter->holders, counter->cpus, POLL_MS);
		runtime_catch_up(thread_self());
		counter_drain(counter);
	}
	return NULL;
}

int counter_start(struct counter *counter, enum event event, const struct sampling *config,
		  struct error *error)
{
	struct opening opening = {
		.counter = counter,
		.attributes = { .sample_period = config->interval[event],
				.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
					       PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER |
					       PERF_SAMPLE_STACK_USER,
				.sample_regs_user = INTERRUPTED_ALL_PERF_REGISTERS,
				.sample_stack_user = hotspot_reached(HOTSPOT_TYPES)
							     ? JAVA_STACK_BYTES
							     : NATIVE_STACK_BYTES,
				.exclude_callchain_user = 1,
				.inherit = 1,
				.inherit_thread = 1,
				.use_clockid = 1,
				.clockid = CLOCK_MONOTONIC },
	};

	counter->event = event;
	counter->interval = config->interval[event];
	counter->accounted = 0;

	int err = counter_kind_find(event, config, &opening.attributes, error);

	err = err ?: open_rings(counter, error);
	err = err ?: open_events(&opening, error);
	free(opening.tids);
	counter->has_thread = !err;
	if (!err &&
	    (err = thread_start(&counter->thread, "sigwalk-count", keep_draining, counter))) {
		counter->has_thread = false;
		error_set(error, -err, "cannot start a thread: %s", strerror(-err));
	}
	return err;
}

void counter_stop(struct counter *counter)
{
	if (atomic_exchange(&counter->has_thread, false))
		thread_join(&counter->thread);
	while (counter->fd_count > 0)
		close(counter->fds[--counter->fd_count]);
	unmap_rings(counter);
	while (counter->cpus > 0)
		descriptors_close(&counter->holders[--counter->cpus].fd);
	free(counter->fds);
	free(counter->holders);
	free(counter->rings);
	counter->fds = NULL;
	counter->holders = NULL;
	counter->rings = NULL;
	counter->fd_capacity = counter->interval = 0;
}

uint64_t counter_take_unsampled(struct counter *counter)
{
	uint64_t total = 0, count;

	for (size_t i = 0; i < counter->fd_count; i++)
		total += read(counter->fds[i], &count, sizeof(count)) == sizeof(count) ? count : 0;
	counter_drain(counter);
	pthread_mutex_lock(&counter->lock);
	count = counter->interval && total > counter->accounted
			? (total - counter->accounted) / counter->interval
			: 0;
	counter->accounted += count * counter->interval;
	pthread_mutex_unlock(&counter->lock);
	return count;
}
