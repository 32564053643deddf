#include "sampler/sampler.h"

#include "platform/os/clock.h"
#include "platform/os/log.h"
#include "sampler/cpu.h"
#include "sampler/handler.h"
#include "sampler/kernel.h"
#include "sampler/perf.h"
#include "sampler/record.h"
#include "sampler/slots.h"
#include "sampler/threads.h"
#include "sampler/tracking.h"
#include "sampler/wall.h"
#include "walker/walk.h"

#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/* A process that ends sooner than this is spared the perf engine's slow first event. */
#define PERF_AFTER_CPU_NS (100 * MILLISECOND)
/* Reading the process's clock and sweeping the table both take time for each thread. */
#define REST_PER_HUNDRED_THREADS_NS (10 * MILLISECOND)

enum {
	RING_WORDS = 1 << 15,
	RECORD_WORDS = 1 << 14,
	/* For a CPU whose ring is full, or held by a writer that was preempted or interrupted. */
	SPARE_RINGS = 4,
};

_Static_assert(2 * EVENT_COUNT <= RINGBUF_LOSS_TAGS, "each event counts its losses under two tags");

void sampler_use(struct sampler *sampler)
{
	sampler_shared.sampler = sampler;
}

void sampler_abandon(void)
{
	sampler_shared.cpu_interval_ns = sampler_shared.wall_interval_ns = 0;
	sampler_shared.sampler = NULL;
	sampler_shared.rings = NULL;
	if (sampler_shared.has_used_cpu_rings)
		memset(sampler_shared.cpu_rings, 0, sizeof(sampler_shared.cpu_rings));
	threads_abandon();
	slots_keep_after_fork();
}

struct ringbuf *sampler_create_rings(void)
{
	return ringbuf_create(SPARE_RINGS, RING_WORDS, RECORD_WORDS);
}

void sampler_write_to(struct ringbuf *rings)
{
	sampler_shared.clock = vdso_find_clock();
	sampler_shared.rings = rings;
}

void sampler_wake_consumer(void)
{
	struct ringbuf *rings = sampler_shared.rings;

	if (rings)
		ringbuf_wake(rings);
}

static bool is_on(const struct sampler_config *config)
{
	return config->cpu_interval_ns || config->wall_interval_ns;
}

/* All that can fail. Settles the engine. */
static int prepare(struct sampler *sampler, struct sampler_config *config, struct error *error)
{
	/* A thread's perf event taxes each of its context switches, so it runs only on request. */
	if (config->engine != ENGINE_PERF || !config->cpu_interval_ns)
		config->engine = ENGINE_TIMER;

	int err = config->engine == ENGINE_PERF ? perf_check_allowed(error) : 0;

	if (err)
		return err;
	err = is_on(config) ? handler_install(config->signal) : 0;
	if (err < 0)
		return error_set(error, -err, "cannot handle signal %d: %s", config->signal,
				 strerror(-err));
	err = config->wall_interval_ns ? wall_start(sampler) : 0;
	if (err)
		return error_set(error, -err, "cannot start the wall-clock thread: %s",
				 strerror(-err));
	return 0;
}

static void count_process_time(struct sampler *sampler)
{
	uint64_t now = clock_ns(CLOCK_PROCESS_CPUTIME_ID);

	if (sampler->config.cpu_interval_ns)
		sampler->tracking.unsampled_ns += (int64_t)(now - sampler->process_cpu_ns);
	sampler->process_cpu_ns = now;
}

static void restart_cpu(struct sampler *sampler, uint64_t interval_ns)
{
	count_process_time(sampler);
	perf_stop(&sampler->perf);
	kernel_stop(&sampler->kernel);
	threads_lock(&sampler->threads);
	cpu_set_interval(interval_ns);
	threads_for_each(thread)
		cpu_disarm(&sampler->threads, thread);
	threads_unlock(&sampler->threads);
}

int sampler_configure(struct sampler *sampler, const struct sampler_config *config,
		      struct error *error)
{
	struct sampler_config old = sampler->config, new = *config;

	new.signal = new.signal ? new.signal : SIGPROF;

	int err = prepare(sampler, &new, error);

	if (err)
		return err;
	sampler->kernel.is_wanted = new.cpu_interval_ns && config->engine == ENGINE_AUTO;
	if (!sampler->kernel.is_wanted)
		kernel_stop(&sampler->kernel);
	sampler_shared.depth = new.depth;
	sampler_shared.walk = new.walk;
	sampler_shared.signal = new.signal;
	if (new.cpu_interval_ns != old.cpu_interval_ns || new.engine != old.engine ||
	    new.signal != old.signal)
		restart_cpu(sampler, new.cpu_interval_ns);
	if (new.wall_interval_ns != old.wall_interval_ns || new.signal != old.signal)
		wall_set_interval(sampler, new.wall_interval_ns);
	if (!new.wall_interval_ns)
		wall_stop(sampler);
	if (is_on(&new))
		tracking_start(sampler);
	sampler->config = new;
	return 0;
}

static void keep_signal(struct sampler *sampler)
{
	if (handler_install(sampler->config.signal) != 1 || sampler->told_of_host_handler)
		return;
	sampler->told_of_host_handler = true;
	log_line("the program also handles signal %d and may have seen a few of our ticks; "
		 "the option `signal` chooses another",
		 sampler->config.signal);
}

uint64_t sampler_maintain(struct sampler *sampler)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC);

	if (is_on(&sampler->config))
		keep_signal(sampler);
	if (now < sampler->rest_until_ns)
		return sampler->rest_until_ns - now;
	if (sampler->config.cpu_interval_ns)
		count_process_time(sampler);
	if (sampler->config.engine == ENGINE_PERF && sampler->process_cpu_ns > PERF_AFTER_CPU_NS)
		perf_tend(&sampler->perf, now);
	if (sampler->kernel.is_wanted)
		kernel_tend(&sampler->kernel, now);

	uint64_t rest = MIN(sampler_threads(sampler) / 100 * REST_PER_HUNDRED_THREADS_NS, SECOND);
	uint64_t wait = tracking_poll(sampler);

	sampler->rest_until_ns = now + rest;
	return MAX(wait, rest);
}

uint64_t sampler_take_unsampled_ns(struct sampler *sampler, bool all)
{
	uint64_t interval_ns = sampler->config.cpu_interval_ns;

	if (!interval_ns)
		return 0;
	if (all)
		count_process_time(sampler);
	return tracking_take_unsampled_ns(sampler, all ? 0 : 2 * (interval_ns + JIFFY_NS));
}

void sampler_write_off_overdue(struct sampler *sampler)
{
	threads_lock(&sampler->threads);
	threads_for_each(thread)
		if (thread->overdue_ns)
			cpu_write_off(thread);
	threads_unlock(&sampler->threads);
}

bool sampler_thread_name(struct sampler *sampler, pid_t tid, char *name, size_t size)
{
	return threads_name(&sampler->threads, tid, name, size);
}

uint32_t sampler_wall_serial(struct sampler *sampler, pid_t tid)
{
	threads_lock(&sampler->threads);

	struct thread *thread = threads_find(&sampler->threads, tid);
	uint32_t serial = thread ? thread->wall.serial : 0;

	threads_unlock(&sampler->threads);
	return serial;
}

unsigned sampler_threads(struct sampler *sampler)
{
	threads_lock(&sampler->threads);

	size_t alive = sampler->threads.alive;

	threads_unlock(&sampler->threads);
	return (unsigned)alive;
}

bool sampler_record_caller(struct sample_header header, const uint64_t *labels,
			   struct slot *with_spans)
{
	struct record record;

	header.tid = (uint32_t)gettid();
	if (!record_begin(&record, &header, labels))
		return false;
	record_add_own_spans(&record, with_spans);
	walk_caller(sampler_shared.depth, &record.trace);
	record_commit(&record);
	return true;
}
