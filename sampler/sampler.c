#include "sampler/sampler.h"

#include "os/clock.h"
#include "os/log.h"
#include "sampler/cpu.h"
#include "sampler/handler.h"
#include "sampler/perf.h"
#include "sampler/record.h"
#include "sampler/threads.h"
#include "sampler/tracking.h"
#include "sampler/wall.h"
#include "walker/walk.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/* A process that ends sooner than this is spared the perf engine's slow first event. */
#define PERF_AFTER_CPU_NS (100 * MILLISECOND)
/* Reading the process's clock and sweeping the table both take time for each thread. */
#define REST_PER_HUNDRED_THREADS_NS (10 * MILLISECOND)

static struct sampler_state {
	struct sampler_config config; /* with the engine in use */
	uint64_t process_cpu_ns;
	uint64_t rest_until_ns;
} sampler;

static bool is_on(const struct sampler_config *config)
{
	return config->cpu_interval_ns || config->wall_interval_ns;
}

/* All that can fail. Settles the engine. */
static int prepare(struct sampler_config *config, struct error *error)
{
	int engine =
		config->cpu_interval_ns ? perf_choose_engine(config->engine, error) : ENGINE_TIMER;

	if (engine < 0)
		return engine;
	config->engine = engine;

	int err = is_on(config) ? handler_install(config->signal) : 0;

	if (err < 0)
		return error_set(error, -err, "cannot handle signal %d: %s", config->signal,
				 strerror(-err));
	err = config->wall_interval_ns ? wall_start() : 0;
	if (err)
		return error_set(error, -err, "cannot start the wall-clock thread: %s",
				 strerror(-err));
	return 0;
}

static void count_process_time(void)
{
	uint64_t now = clock_ns(CLOCK_PROCESS_CPUTIME_ID);

	if (sampler.config.cpu_interval_ns)
		tracking_add_cpu_time(now - sampler.process_cpu_ns);
	sampler.process_cpu_ns = now;
}

static void restart_cpu(const struct sampler_config *config)
{
	count_process_time();
	threads_lock();
	sampler_shared.cpu_interval_ns = config->cpu_interval_ns;
	if (config->engine != ENGINE_PERF)
		perf_stop();
	threads_for_each(thread)
		cpu_disarm(thread);
	threads_unlock();
}

int sampler_configure(struct ringbuf *rings, const struct sampler_config *config,
		      struct error *error)
{
	struct sampler_config old = sampler.config, new = *config;

	new.signal = new.signal ? new.signal : SIGPROF;

	int err = prepare(&new, error);

	if (err)
		return err;
	sampler_shared.rings = rings;
	sampler_shared.depth = new.depth;
	sampler_shared.walk = new.walk;
	sampler_shared.signal = new.signal;
	if (new.cpu_interval_ns != old.cpu_interval_ns || new.engine != old.engine ||
	    new.signal != old.signal)
		restart_cpu(&new);
	if (new.wall_interval_ns != old.wall_interval_ns)
		wall_set_interval(new.wall_interval_ns);
	if (!new.wall_interval_ns)
		wall_stop();
	if (is_on(&new))
		tracking_start();
	sampler.config = new;
	return 0;
}

static void keep_signal(void)
{
	static bool told;

	if (handler_install(sampler.config.signal) == 1 && !told) {
		told = true;
		log_line("the program also handles signal %d and may have seen a few of our ticks; "
			 "the option `signal` chooses another",
			 sampler.config.signal);
	}
}

uint64_t sampler_maintain(void)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC);

	if (is_on(&sampler.config))
		keep_signal();
	if (now < sampler.rest_until_ns)
		return sampler.rest_until_ns - now;
	if (sampler.config.cpu_interval_ns)
		count_process_time();
	threads_lock();
	if (sampler.config.engine == ENGINE_PERF && sampler.process_cpu_ns > PERF_AFTER_CPU_NS)
		perf_start();

	uint64_t rest = MIN(threads_alive() / 100 * REST_PER_HUNDRED_THREADS_NS, SECOND);

	threads_unlock();
	sampler.rest_until_ns = now + rest;

	uint64_t wait = tracking_poll();

	return MAX(wait, rest);
}

uint64_t sampler_take_unsampled_ns(void)
{
	if (!sampler.config.cpu_interval_ns)
		return 0;
	count_process_time();
	return tracking_take_unsampled_ns();
}

bool sampler_thread_name(pid_t tid, char *name, size_t size)
{
	threads_lock();

	struct thread *thread = threads_find(tid);
	const char *known = thread ? threads_name(thread) : NULL;

	if (known)
		snprintf(name, size, "%s", known);
	threads_unlock();
	return known != NULL;
}

uint32_t sampler_wall_serial(pid_t tid)
{
	threads_lock();

	struct thread *thread = threads_find(tid);
	uint32_t serial = thread ? relaxed_load(thread->wall.serial) : 0;

	threads_unlock();
	return serial;
}

struct sampler_status sampler_status(void)
{
	threads_lock();

	struct sampler_status status = { sampler.config.engine, (unsigned)threads_alive() };

	threads_unlock();
	return status;
}

void sampler_forked(void)
{
	sampler_shared.cpu_interval_ns = sampler_shared.wall_interval_ns = 0;
	sampler_self = NULL;
	sampler = (struct sampler_state){ 0 };
	tracking_forked();
	wall_forked();
	perf_forked();
	cpu_forked();
	threads_forked();
}

bool sampler_record_caller(struct sample_header header, const uint64_t *labels)
{
	struct record record;

	header.tid = (uint32_t)(sampler_self ? sampler_self->tid : gettid());
	if (!sampler_shared.rings || !record_begin(&record, &header, labels))
		return false;
	walk_caller(sampler_shared.depth, &record.trace);
	record_commit(&record);
	return true;
}
