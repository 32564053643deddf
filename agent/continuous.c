/* One thread takes a slice each second, and passes it to the recent past and to the store. The
 * plug-in reads the feed for itself, so a stuck disk and a stuck server hold up only themselves. */
#include "agent/continuous.h"

#include "agent/continuous_identity.h"
#include "agent/recording.h"
#include "net/net.h"
#include "os/clock.h"
#include "os/log.h"
#include "os/thread.h"
#include "pprof/model.h"
#include "store/history.h"

#include <dlfcn.h>
#include <errno.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define TICK_NS SECOND
#define NET_PATIENCE_NS (3 * SECOND)
#define DISK_PATIENCE_NS (10 * SECOND)

struct continuous {
	struct options options;
	pthread_t thread;
	sem_t stop;
	struct store *store; /* the thread's; NULL without `dir` */
	struct store_counters store_counters;

	pthread_mutex_t lock;	     /* guards these three; never held over a disk */
	struct recording *recording; /* NULL once stopped */
	struct bundle rest;	     /* what it held then */
	struct history history[EVENT_COUNT];

	const struct net_plugin *plugin;
	struct net *net;
	struct net_host host;
	struct net_counters net_counters;
};

bool continuous_wanted(const struct options *options)
{
	return *options->dir || *options->listen || *options->push;
}

/* Under one lock, so that continuous_recent finds each sample in exactly one place. */
static struct bundle take_slices(struct continuous *continuous, struct chunk *encoded[EVENT_COUNT])
{
	pthread_mutex_lock(&continuous->lock);

	struct bundle slices =
		continuous->recording ? recording_take(continuous->recording) : continuous->rest;

	continuous->rest = (struct bundle){ 0 };
	for (enum event event = 0; event < EVENT_COUNT; event++) {
		if (!slices.profiles[event])
			continue;
		identity_describe(slices.profiles[event], &continuous->options);
		encoded[event] = chunk_encode(slices.profiles[event]);
		if (encoded[event])
			history_add(&continuous->history[event], encoded[event],
				    PROFILE_LIMIT_BYTES);
	}
	pthread_mutex_unlock(&continuous->lock);
	return slices;
}

static void tick(struct continuous *continuous, bool ends_window)
{
	struct chunk *encoded[EVENT_COUNT] = { 0 };
	struct bundle slices = take_slices(continuous, encoded);
	struct store *store = continuous->store;
	bool has_samples[EVENT_COUNT] = { 0 };

	for (enum event event = 0; store && event < EVENT_COUNT; event++) {
		if (!slices.profiles[event])
			continue;
		has_samples[event] = slices.profiles[event]->samples.count > 0;
		store_add(store, event, slices.profiles[event]);
		slices.profiles[event] = NULL;
	}
	/* First: a window that has been written needs no journal. */
	if (store && ends_window)
		store_rotate(store);
	for (enum event event = 0; event < EVENT_COUNT; event++) {
		if (has_samples[event])
			store_journal(store, event, encoded[event]);
		free(encoded[event]);
	}
	if (store && ends_window)
		store_sweep(store);
	bundle_clear(&slices);
}

static void *run(void *argument)
{
	struct continuous *continuous = argument;
	uint64_t every = continuous->store ? continuous->options.every_ns : UINT64_MAX / 4;
	uint64_t now = clock_ns(CLOCK_MONOTONIC), window_end = now + every;

	if (continuous->store)
		store_sweep(continuous->store);
	while (!thread_wait(&continuous->stop, MIN(now + TICK_NS, window_end))) {
		now = clock_ns(CLOCK_MONOTONIC);
		tick(continuous, now >= window_end);
		continuous->store_counters.cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
		/* Windows keep their rhythm, and those missed in a pause are not made up. */
		if (now >= window_end)
			window_end = now + every - (now - window_end) % every;
	}
	tick(continuous, true);
	if (continuous->store)
		store_close(continuous->store);
	return NULL;
}

static int open_store(struct continuous *continuous, struct error *error)
{
	const struct options *options = &continuous->options;
	struct store_config config = { .dir = options->dir,
				       .service = options->service,
				       .keep_ns = options->keep_ns,
				       .max_size = options->max_size,
				       .window_limit = PROFILE_LIMIT_BYTES,
				       .counters = &continuous->store_counters };

	return store_open(&config, &continuous->store, error);
}

static int open_net(struct continuous *continuous, struct error *error)
{
	/* Never closed: libcurl and its TLS library cannot be unloaded safely. */
	void *library = dlopen("$ORIGIN/" NET_LIBRARY, RTLD_NOW | RTLD_LOCAL);

	if (!library)
		return error_set(error, ENOENT,
				 "listen and push need " NET_LIBRARY " beside libsigwalk.so: %s",
				 dlerror());
	continuous->plugin = dlsym(library, "sigwalk_net");
	if (!continuous->plugin || strcmp(continuous->plugin->version, SIGWALK_VERSION) != 0)
		return error_set(error, EINVAL,
				 NET_LIBRARY " is not that of sigwalk " SIGWALK_VERSION);
	continuous->host = (struct net_host){ .options = &continuous->options,
					      .continuous = continuous,
					      .store_counters = &continuous->store_counters,
					      .counters = &continuous->net_counters,
					      .recording_start = recording_start,
					      .recording_take = recording_take,
					      .recording_copy = recording_copy,
					      .recording_stop = recording_stop,
					      .continuous_recent = continuous_recent,
					      .identity_describe = identity_describe,
					      .consumer_status = consumer_status };
	return continuous->plugin->open(&continuous->host, &continuous->net, error);
}

static int start_parts(struct continuous *continuous, struct error *error)
{
	const struct options *options = &continuous->options;
	int err = 0;

	if (*options->listen || *options->push)
		err = open_net(continuous, error);
	if (!err && *options->dir)
		err = open_store(continuous, error);
	if (!err)
		err = recording_start(&options->sampling, &continuous->recording, error);
	if (!err && continuous->net)
		err = continuous->plugin->start(continuous->net, error);
	if (!err && (err = thread_start(&continuous->thread, "sigwalk-store", run, continuous)))
		error_set(error, -err, "cannot start a thread: %s", strerror(-err));
	return err;
}

static void stop_recording(struct continuous *continuous)
{
	pthread_mutex_lock(&continuous->lock);
	if (continuous->recording)
		continuous->rest = recording_stop(continuous->recording);
	continuous->recording = NULL;
	pthread_mutex_unlock(&continuous->lock);
}

static bool stop_net(struct continuous *continuous)
{
	return !continuous->net ||
	       continuous->plugin->stop(continuous->net,
					clock_ns(CLOCK_MONOTONIC) + NET_PATIENCE_NS);
}

static void destroy(struct continuous *continuous)
{
	for (enum event event = 0; event < EVENT_COUNT; event++)
		history_clear(&continuous->history[event]);
	bundle_clear(&continuous->rest);
	free(continuous);
}

int continuous_start(const struct options *options, struct continuous **started,
		     struct error *error)
{
	struct continuous *continuous = calloc(1, sizeof(*continuous));

	if (!continuous)
		return error_from_errno(error, "cannot start");
	continuous->options = *options;
	identity_default_service(&continuous->options);
	pthread_mutex_init(&continuous->lock, NULL);
	sem_init(&continuous->stop, 0, 0);

	int err = start_parts(continuous, error);

	if (!err) {
		*started = continuous;
		return 0;
	}
	stop_recording(continuous);
	if (continuous->store)
		store_close(continuous->store);
	if (stop_net(continuous))
		destroy(continuous);
	return err;
}

void continuous_stop(struct continuous *continuous)
{
	uint64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + DISK_PATIENCE_NS;

	stop_recording(continuous);
	sem_post(&continuous->stop);

	bool net_has_ended = stop_net(continuous);

	/* A thread that is stuck keeps its memory. */
	if (!thread_join_by(continuous->thread, deadline_ns))
		log_line("gave up waiting for the disk under %s", continuous->options.dir);
	else if (net_has_ended)
		destroy(continuous);
}

/* Only copies, so that the slow work of decoding does not hold up the journal. */
static int copy_recent(struct continuous *continuous, enum event event, uint64_t span_ns,
		       struct chunk_queue *older, struct bundle *newest, struct error *error)
{
	uint64_t now = clock_ns(CLOCK_REALTIME);
	int err = 0;

	pthread_mutex_lock(&continuous->lock);
	if (!history_since(&continuous->history[event], now - MIN(now, span_ns), older))
		err = error_set(error, ENOMEM, "out of memory for the recent past");
	else if (continuous->recording)
		err = recording_copy(continuous->recording, newest, error);
	pthread_mutex_unlock(&continuous->lock);
	return err;
}

int continuous_recent(struct continuous *continuous, enum event event, uint64_t span_ns,
		      struct profile **profile, struct error *error)
{
	struct chunk_queue older = { 0 };
	struct bundle newest = { 0 }, all = { 0 };
	int err = copy_recent(continuous, event, span_ns, &older, &newest, error);

	for (const struct chunk *chunk = older.oldest; chunk && !err; chunk = chunk->next)
		err = chunk_decode_onto(&all.profiles[event], chunk->bytes, chunk->size,
					PROFILE_LIMIT_BYTES, error);
	if (!err && newest.profiles[event])
		err = bundle_add(&all, event, newest.profiles[event], error);
	if (!err && !all.profiles[event])
		err = error_set(error, ENODATA, "no %s profile is being kept", event_name(event));
	if (!err) {
		identity_describe(all.profiles[event], &continuous->options);
		*profile = all.profiles[event];
	} else {
		bundle_clear(&all);
	}
	chunk_queue_clear(&older);
	bundle_clear(&newest);
	return err;
}

struct continuous_status continuous_status(struct continuous *continuous)
{
	const struct store_counters *store = &continuous->store_counters;
	const struct net_counters *net = &continuous->net_counters;

	return (struct continuous_status){ .files_written = store->files_written,
					   .write_failures = store->write_failures,
					   .scrapes = net->scrapes,
					   .pushed = net->pushed,
					   .push_failures = net->push_failures,
					   .push_dropped = net->push_dropped };
}

void continuous_abandon(struct continuous *continuous)
{
	if (continuous->store)
		store_abandon(continuous->store);
	if (continuous->net)
		continuous->plugin->abandon(continuous->net);
}
