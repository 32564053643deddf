#include "agent/sinks/windows.h"

#include "agent/sinks/identity.h"
#include "agent/sinks/recent.h"
#include "platform/os/clock.h"
#include "platform/os/thread.h"
#include "pprof/model.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

#define TICK_NS SECOND

static int open_store(struct sink *sink, struct error *error)
{
	const struct options *options = &sink->recording->options;
	struct windows *windows = sink->state;
	struct store_config config = { .dir = options->dir,
				       .service = options->service,
				       .keep_ns = options->keep_ns,
				       .max_size = options->max_size,
				       .window_limit = PROFILE_LIMIT_BYTES,
				       .counters = &sink->recording->store_counters };

	return *options->dir ? store_open(&config, &windows->store, error) : 0;
}

/* Under one lock, so that recent_profile finds each sample in exactly one place. */
static struct bundle take_slices(struct sink *sink, struct chunk *encoded[EVENT_COUNT])
{
	struct windows *windows = sink->state;

	pthread_mutex_lock(&sink->lock);
	sink_gather(sink);

	struct bundle slices = sink->held;

	sink->held = (struct bundle){ 0 };
	for (enum event event = 0; event < EVENT_COUNT; event++) {
		if (!slices.profiles[event])
			continue;
		identity_describe(slices.profiles[event], &sink->recording->options);
		encoded[event] = chunk_encode(slices.profiles[event]);
		if (encoded[event])
			history_add(&windows->history[event], encoded[event], PROFILE_LIMIT_BYTES);
	}
	pthread_mutex_unlock(&sink->lock);
	return slices;
}

static void tick(struct sink *sink, struct store *store, bool ends_window)
{
	struct chunk *encoded[EVENT_COUNT] = { 0 };
	struct bundle slices = take_slices(sink, encoded);
	bool has_news[EVENT_COUNT] = { 0 };

	for (enum event event = 0; store && event < EVENT_COUNT; event++) {
		if (!slices.profiles[event])
			continue;
		has_news[event] = slices.profiles[event]->samples.count > 0 ||
				  slices.profiles[event]->spans.ids.count > 0;
		store_add(store, event, slices.profiles[event]);
		slices.profiles[event] = NULL;
	}
	/* First: a window that has been written needs no journal. */
	if (store && ends_window)
		store_rotate(store);
	for (enum event event = 0; event < EVENT_COUNT; event++) {
		if (has_news[event])
			store_journal(store, event, encoded[event]);
		free(encoded[event]);
	}
	if (store && ends_window)
		store_sweep(store);
	bundle_clear(&slices);
}

static void close_store(struct windows *windows)
{
	if (windows->store)
		store_close(windows->store);
	windows->store = NULL;
}

static void run(struct sink *sink)
{
	struct windows *windows = sink->state;
	uint64_t every = windows->store ? sink->recording->options.every_ns : THREAD_FOR_EVER;
	uint64_t now = clock_ns(CLOCK_MONOTONIC), window_end = now + every;

	if (windows->store)
		store_sweep(windows->store);
	while (sink_rest(sink, MIN(now + TICK_NS, window_end))) {
		now = clock_ns(CLOCK_MONOTONIC);
		if (now >= window_end)
			stream_collect(&sink->recording->subscription);
		tick(sink, windows->store, now >= window_end);
		sink->recording->store_counters.cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
		/* Windows keep their rhythm, and those missed in a pause are not made up. */
		if (now >= window_end)
			window_end = now + every - (now - window_end) % every;
	}
	tick(sink, windows->store, true);
	close_store(windows);
}

static void clear(struct sink *sink)
{
	struct windows *windows = sink->state;

	close_store(windows);
	for (enum event event = 0; event < EVENT_COUNT; event++)
		history_clear(&windows->history[event]);
}

static void print_status(const struct sink *sink, struct writer *out)
{
	const struct recording *recording = sink->recording;

	if (!*recording->options.dir)
		return;
	sink_print_field(out, "dir", recording->options.dir);
	writer_printf(out, "files_written %" PRIu64 "\nwrite_failures %" PRIu64 "\n",
		      recording->store_counters.files_written,
		      recording->store_counters.write_failures);
}

const struct sink_kind windows_sink = {
	.name = "sigwalk-store",
	.state_size = sizeof(struct windows),
	.stop_timeout_ns = 10 * SECOND,
	.open = open_store,
	.run = run,
	.clear = clear,
	.print_status = print_status,
};
