#include "sampler/kernel.h"

#include "platform/os/clock.h"
#include "platform/os/perf_event.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#define IDLE_NS (5 * SECOND)
/* About twice what reading the kernel's symbols costs. */
#define WORTHWHILE_NS (100 * MILLISECOND)

enum {
	MAX_KERNEL_FRAMES = 64,
	RING_BYTES = 16 << 10,
};

/* A page of header, and then whole pages. */
static size_t mapped_bytes(void)
{
	return (size_t)getpagesize() + (size_t)MAX(getpagesize(), RING_BYTES);
}

/* Mapped read-only and written backwards, the ring keeps the latest stacks with no reader's help.
 * The mapping holds the event, so no descriptor is kept. */
struct perf_event_mmap_page *kernel_ring_open(pid_t tid, int cpu)
{
	struct perf_event_attr event = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = sampler_shared.cpu_interval_ns,
		.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER,
		.sample_regs_user = INTERRUPTED_PERF_REGISTERS,
		.sample_max_stack = MAX_KERNEL_FRAMES,
		.exclude_user = 1,
		.exclude_idle = 1,
		.exclude_callchain_user = 1,
		.write_backward = 1,
	};
	int number = perf_event_open(&event, tid, cpu);

	if (number < 0)
		return NULL;

	void *ring = mmap(NULL, mapped_bytes(), PROT_READ, MAP_SHARED, number, 0);

	close(number);
	return ring == MAP_FAILED ? NULL : ring;
}

void kernel_ring_close(struct perf_event_mmap_page *_Atomic *ring)
{
	void *mapped = *ring;

	if (!mapped)
		return;
	*ring = NULL;
	/* Handlers read it under a claim. Better to leak than to fault. */
	if (ringbuf_synchronize(sampler_shared.rings, SECOND))
		munmap(mapped, mapped_bytes());
}

static bool has_enough_kernel_time(void)
{
	struct rusage usage;

	return getrusage(RUSAGE_SELF, &usage) == 0 &&
	       (uint64_t)usage.ru_stime.tv_sec * SECOND +
			       (uint64_t)usage.ru_stime.tv_usec * MICROSECOND >=
		       WORTHWHILE_NS;
}

void kernel_tend(struct kernel *kernel, uint64_t now_ns)
{
	bool ends_period = now_ns >= kernel->period_end_ns;

	if (kernel->cpus || has_enough_kernel_time())
		kernel->cpus = MAX(kernel->cpus, relaxed_load(sampler_shared.cpus_asking));
	for (unsigned cpu = 0; !kernel->is_refused && cpu < kernel->cpus; cpu++) {
		struct cpu_ring *each = &sampler_shared.cpu_rings[cpu];

		sampler_shared.has_used_cpu_rings = true;
		if (each->is_wanted && !each->ring) {
			/* A filter may kill for this call, and may have come since the last one. */
			errno = 0;
			each->ring = tasks_is_filtered() ? NULL : kernel_ring_open(-1, (int)cpu);
			/* A CPU that has gone offline asks again if it comes back. */
			each->is_wanted = each->ring;
			kernel->is_refused = !each->ring && errno != ENODEV;
		} else if (ends_period && !atomic_exchange(&each->is_wanted, false)) {
			kernel_ring_close(&each->ring);
		}
	}
	if (kernel->is_refused)
		kernel_stop(kernel);
	if (ends_period)
		kernel->period_end_ns = now_ns + IDLE_NS;
}

void kernel_stop(struct kernel *kernel)
{
	for (unsigned cpu = 0; cpu < kernel->cpus; cpu++)
		kernel_ring_close(&sampler_shared.cpu_rings[cpu].ring);
}
