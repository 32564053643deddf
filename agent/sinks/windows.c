#include "agent/sinks/windows.h"

#include "agent/sinks/identity.h"
#include "platform/os/clock.h"
#include "platform/os/runtime.h"
#include "platform/os/thread.h"

#include <inttypes.h>

/* A window ends early at this size, which leaves room for the rows that it has yet to gather. */
#define FULL_WINDOW_BYTES (PROFILE_LIMIT_BYTES / 16 * 13)

struct windows {
	struct store *store;
	struct batch_encoder encoders[EVENT_COUNT];
};

static int open_store(struct sink *sink, struct error *error)
{
	const struct options *options = &sink->recording->options;
	struct windows *windows = sink->state;
	struct store_config config = { .dir = options->dir,
				       .service = options->service,
				       .has_versions = identity_is_default(options),
				       .keep_ns = options->keep_ns,
				       .max_size = options->max_size,
				       .window_limit = PROFILE_LIMIT_BYTES,
				       .counters = &sink->recording->store_counters };

	return store_open(&config, &windows->store, error);
}

static void add_to_store(struct sink *sink, struct bundle bundle)
{
	for (enum event event = 0; event < EVENT_COUNT; event++) {
		if (!bundle.profiles[event])
			continue;
		identity_describe(bundle.profiles[event], &sink->recording->options);
		store_add(((struct windows *)sink->state)->store, event, bundle.profiles[event]);
	}
}

/* Each event gets a window from that time on, unless it has one. The journals start again. */
static void open_windows(struct sink *sink, uint64_t time_ns)
{
	struct windows *windows = sink->state;
	struct bundle blanks = { 0 };

	for (enum event event = 0; event < EVENT_COUNT; event++) {
		batch_encoder_clear(&windows->encoders[event]);
		if (sink->cursor.events & EVENT_BIT(event) &&
		    !store_has_window(windows->store, event))
			blanks.profiles[event] = profile_new_for_event(event, 0);
	}
	bundle_cover(&blanks, &(struct profile_info){ .time_ns = (int64_t)time_ns });
	add_to_store(sink, blanks);
	store_restart_journals(windows->store);
}

/* Gives the store all that was sampled until now, so that both cursors stand at one place. */
static void catch_up(struct sink *sink, bool ends_window)
{
	struct windows *windows = sink->state;

	add_to_store(sink, sink_take(sink));
	cursor_follow(&sink->recording->journal, &sink->cursor, &sink->cursor.since);
	if (ends_window)
		store_rotate(windows->store);
	open_windows(sink, sink->recording->journal.since.time_ns);
	if (ends_window)
		store_sweep(windows->store);
}

static void append_to_journals(struct sink *sink)
{
	struct windows *windows = sink->state;
	struct batch_encoder *encoders[EVENT_COUNT];
	struct bundle missed;

	for (enum event event = 0; event < EVENT_COUNT; event++)
		encoders[event] = &windows->encoders[event];

	struct log_mark end = cursor_encode(&sink->recording->journal, encoders, &missed);

	cursor_skip_to(&sink->recording->journal, &end);
	for (enum event event = 0; event < EVENT_COUNT; event++)
		if (missed.profiles[event] || encoders[event]->has_rows)
			store_journal(windows->store, event,
				      missed.profiles[event] ? NULL : &encoders[event]->out);
	bundle_clear(&missed);
	if (store_needs_restart(windows->store))
		catch_up(sink, false);
}

static void clear(struct sink *sink)
{
	struct windows *windows = sink->state;

	cursor_close(&sink->recording->journal);
	if (windows->store)
		store_close(windows->store);
	windows->store = NULL;
	for (enum event event = 0; event < EVENT_COUNT; event++)
		batch_encoder_clear(&windows->encoders[event]);
}

static void run(struct sink *sink)
{
	struct recording *recording = sink->recording;
	uint64_t every = recording->options.every_ns ?: THREAD_FOR_EVER;
	uint64_t window_end = clock_ns(CLOCK_MONOTONIC) + every;

	open_windows(sink, sink->cursor.since.time_ns);
	store_sweep(((struct windows *)sink->state)->store);
	while (sink_wait(sink, window_end)) {
		uint64_t now = clock_ns(CLOCK_MONOTONIC);
		bool is_awaited = recording->journal_waiters;

		/* First, so that a kill while the window is being written loses nothing. */
		append_to_journals(sink);
		if (is_awaited)
			runtime_count_down(&recording->journal_waiters);
		if (sink->cursor.is_behind)
			cursor_gather(&sink->cursor);
		if (now >= window_end) {
			stream_collect(&recording->subscription);
			catch_up(sink, true);
			/* Windows keep their rhythm, and those missed in a pause are not made up.
			 */
			window_end = now + every - (now - window_end) % every;
		} else if (sink->cursor.largest > FULL_WINDOW_BYTES) {
			catch_up(sink, true);
		}
		recording->store_counters.cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	}
	add_to_store(sink, sink_take(sink));
}

void windows_await_journals(struct sink *sink, uint64_t timeout_ns)
{
	sink->recording->journal_waiters++;
	cursor_wake(&sink->cursor, false);
	runtime_await(&sink->recording->journal_waiters, timeout_ns, timeout_ns);
}

static void print_status(const struct sink *sink, struct writer *out)
{
	const struct recording *recording = sink->recording;

	sink_print_field(out, "dir", recording->options.dir);
	writer_printf(out, "files_written %" PRIu64 "\nwrite_failures %" PRIu64 "\n",
		      recording->store_counters.files_written,
		      recording->store_counters.write_failures);
}

const struct sink_kind windows_sink = {
	.state_size = sizeof(struct windows),
	.open = open_store,
	.run = run,
	.clear = clear,
	.print_status = print_status,
};
