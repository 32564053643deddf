#include "consumer/consumer.h"

#include "arch/guard.h"
#include "consumer/live.h"
#include "consumer/tally.h"
#include "consumer/thread_names.h"
#include "consumer/wall.h"
#include "jvm/events.h"
#include "os/clock.h"
#include "os/thread.h"
#include "walker/rcu.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum {
	RING_WORDS = 1 << 15,
	RECORD_WORDS = 1 << 14,
	/* For handlers that are preempted while they hold their CPU's ring. */
	SPARE_RINGS = 4,
	MAX_RINGS = 128,
};

/* A ring that fills up ends a pause early. */
#define PAUSE_AFTER_SAMPLES (100 * MILLISECOND)
#define PAUSE_WHEN_IDLE SECOND
#define PAUSE_WHEN_OFF (3600 * SECOND)
#define LONGEST_CUT (2 * SECOND)

static struct consumer {
	pthread_mutex_t lock;
	pthread_cond_t round_done;
	struct sampling config;
	struct ringbuf *rings;
	struct tally tally;
	pthread_t thread;
	bool has_thread;
	uint64_t rounds;
} consumer = { .lock = PTHREAD_MUTEX_INITIALIZER, .round_done = PTHREAD_COND_INITIALIZER };

static void drain(void)
{
	ringbuf_drain(consumer.rings, tally_record, &consumer.tally);
}

static void tend_tables(void)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	guard_check_trap();
	methods_sweep(now_ns);
	thread_names_expire(now_ns);
	rcu_reclaim(drain);
	if (methods_take_ids_freed())
		for (enum event event = 0; event < EVENT_COUNT; event++)
			slice_forget(&consumer.tally.slices[event]);
}

/* Returns how long to rest before the next. */
static uint64_t run_round(void)
{
	struct tally *tally = &consumer.tally;
	uint64_t samples_before = tally->samples;

	drain();
	tally_losses(tally, consumer.rings);

	uint64_t wanted = sampler_maintain();
	uint64_t pause = tally->samples != samples_before ? PAUSE_AFTER_SAMPLES : PAUSE_WHEN_IDLE;

	tally_unsampled(tally, walkers_maintain());
	if (native_maintain())
		pause = MILLISECOND;
	tend_tables();
	return wanted < pause ? wanted : pause;
}

static void *consume(void *unused)
{
	for (;;) {
		pthread_mutex_lock(&consumer.lock);

		uint64_t pause = consumer.config.events ? run_round() : PAUSE_WHEN_OFF;

		consumer.rounds++;
		pthread_cond_broadcast(&consumer.round_done);
		pthread_mutex_unlock(&consumer.lock);
		ringbuf_wait(consumer.rings, pause);
	}
	return unused;
}

static unsigned ring_count(void)
{
	long cpus = sysconf(_SC_NPROCESSORS_CONF);

	return cpus > 0 && cpus < MAX_RINGS ? (unsigned)cpus + SPARE_RINGS : MAX_RINGS;
}

static int prepare(struct error *error)
{
	int err = 0;

	if (!consumer.rings) {
		consumer.rings = ringbuf_create(ring_count(), RING_WORDS, RECORD_WORDS);
		if (!consumer.rings)
			return error_set(error, ENOMEM, "out of memory for the rings");
		rcu_use_claims_of(consumer.rings);
	}
	if (native_start() != 0)
		return error_set(error, ENOMEM, "out of memory for the unwind tables");
	if (!consumer.has_thread)
		err = thread_start(&consumer.thread, "sigwalk", consume, NULL);
	if (err)
		return error_set(error, -err, "cannot start a thread: %s", strerror(-err));
	consumer.has_thread = true;
	return 0;
}

static bool is_on(const struct sampling *config, enum event event)
{
	return config->events & EVENT_BIT(event);
}

static int configure_sampler(const struct sampling *config, struct error *error)
{
	const struct sampler_config wanted = {
		.cpu_interval_ns = is_on(config, EVENT_CPU) ? config->interval[EVENT_CPU] : 0,
		.wall_interval_ns = is_on(config, EVENT_WALL) ? config->interval[EVENT_WALL] : 0,
		.engine = config->engine,
		.signal = config->signal,
		.depth = config->depth,
	};

	return walkers_configure(consumer.rings, &wanted, config->walker, error);
}

static void configure_jvm_events(const struct sampling *config)
{
	struct events_config wanted = { .events = config->events };

	memcpy(wanted.interval, config->interval, sizeof(wanted.interval));
	events_configure(&wanted);
}

/* That of lock counts contentions, not time. */
static uint64_t period_of(const struct sampling *config, enum event event)
{
	return event == EVENT_LOCK ? 1 : config->interval[event];
}

static void match_slices_to_config(void)
{
	const struct sampling *config = &consumer.config;

	consumer.tally.depth = config->depth;
	if (!is_on(config, EVENT_WALL))
		wall_carry(NULL, NULL);
	if (!is_on(config, EVENT_ALLOC))
		live_forget();
	for (enum event event = 0; event < EVENT_COUNT; event++) {
		struct slice *slice = &consumer.tally.slices[event];

		if (slice->show_hidden != config->show_hidden)
			slice_forget(slice);
		slice->show_hidden = config->show_hidden;
		if (!is_on(config, event))
			profile_free(slice_close(slice));
		else if (slice->profile)
			profile_info(slice->profile)->period = (int64_t)period_of(config, event);
		else
			slice_open(slice, event, period_of(config, event));
	}
}

int consumer_configure(const struct sampling *config, struct error *error)
{
	int err = events_check(config->events, error);

	pthread_mutex_lock(&consumer.lock);
	if (!err && config->events)
		err = prepare(error);
	/* With no slice open this drops the late ticks of the last run, and names nothing. */
	if (!err && consumer.rings && !consumer.config.events) {
		drain();
		tally_losses(&consumer.tally, consumer.rings);
	}
	if (!err && consumer.rings)
		err = configure_sampler(config, error);
	if (!err && consumer.rings) {
		consumer.config = *config;
		configure_jvm_events(config);
		match_slices_to_config();
		ringbuf_wake(consumer.rings);
	}
	pthread_mutex_unlock(&consumer.lock);
	return err;
}

/* The consumer's own thread drains: naming frames takes more stack than the caller may have. */
static void await_round(void)
{
	struct timespec deadline = clock_timespec(clock_ns(CLOCK_MONOTONIC) + LONGEST_CUT);
	uint64_t rounds = consumer.rounds;
	int err = 0;

	ringbuf_wake(consumer.rings);
	while (consumer.rounds == rounds && !err)
		err = pthread_cond_clockwait(&consumer.round_done, &consumer.lock, CLOCK_MONOTONIC,
					     &deadline);
}

void consumer_cut(struct profile *slices[EVENT_COUNT])
{
	pthread_mutex_lock(&consumer.lock);
	if (consumer.config.events)
		await_round();
	tally_unsampled(&consumer.tally, sampler_take_unsampled_ns());
	live_add_levels(consumer.tally.slices[EVENT_ALLOC].profile);
	for (enum event event = 0; event < EVENT_COUNT; event++)
		slices[event] = slice_close(&consumer.tally.slices[event]);
	if (slices[EVENT_CPU])
		profile_comment(slices[EVENT_CPU], "engine",
				sampler_status().engine == ENGINE_PERF ? "perf" : "timer");
	match_slices_to_config();
	wall_carry(slices[EVENT_WALL], consumer.tally.slices[EVENT_WALL].profile);
	pthread_mutex_unlock(&consumer.lock);
}

void consumer_status(struct consumer_status *status)
{
	clockid_t clock;

	pthread_mutex_lock(&consumer.lock);

	struct sampler_status sampler = sampler_status();
	struct methods_status tables = methods_status();

	*status = (struct consumer_status){ .config = consumer.config,
					    .samples = consumer.tally.samples,
					    .broken = consumer.tally.broken,
					    .lost = consumer.tally.lost,
					    .unsampled_ns = consumer.tally.unsampled_ns,
					    .threads = sampler.threads,
					    .methods = tables.methods,
					    .sites = tables.sites };
	status->config.engine = sampler.engine;
	status->config.walker = walkers_in_use();
	if (consumer.has_thread && pthread_getcpuclockid(consumer.thread, &clock) == 0)
		status->consumer_cpu_ns = clock_ns(clock);
	pthread_mutex_unlock(&consumer.lock);
}

void consumer_before_fork(void)
{
	pthread_mutex_lock(&consumer.lock);
}

void consumer_after_fork(bool in_child)
{
	if (in_child) {
		consumer.round_done = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
		consumer.has_thread = false;
		consumer.config.events = 0;
		sampler_forked();
		match_slices_to_config();
		consumer.tally = (struct tally){ 0 };
		if (consumer.rings)
			ringbuf_reset(consumer.rings);
	}
	pthread_mutex_unlock(&consumer.lock);
}
