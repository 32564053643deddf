#include "agent/sinks/recording.h"

#include "agent/sinks/file.h"
#include "agent/sinks/identity.h"
#include "agent/sinks/past.h"
#include "agent/sinks/plugin.h"
#include "agent/sinks/uplink.h"
#include "agent/sinks/windows.h"
#include "platform/base/array.h"
#include "platform/os/clock.h"
#include "platform/os/log.h"
#include "platform/os/thread.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#define RETRY_NS (2 * SECOND)

_Static_assert((int)SINK_PLACES < (int)SUBSCRIPTION_CURSORS,
	       "each sink has a cursor, and the journal");

#define for_each_sink(sink, recording)                                                             \
	for (struct sink * (sink) = (recording)->sinks; (sink) < (recording)->sinks + SINK_PLACES; \
	     (sink)++)                                                                             \
		if ((sink)->kind)

struct recording *recording_new(const struct options *options, atomic_uint *busy)
{
	struct recording *recording = calloc(1, sizeof(*recording));

	if (!recording)
		return NULL;
	recording->options = *options;
	/* One process can have the port. */
	if (!options_are_first_process(options))
		recording->options.listen[0] = '\0';
	recording->subscription.wants = options->sampling;
	recording->subscription.duration_ns = options->duration_ns;
	recording->references = 1;
	recording->busy = busy;
	return recording;
}

struct recording *recording_new_resumed(struct recording *earlier)
{
	struct recording *recording = recording_new(&earlier->options, earlier->busy);
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	if (!recording)
		return NULL;
	recording->earlier = earlier;
	if (earlier->options.duration_ns)
		recording->subscription.duration_ns =
			MAX(earlier->subscription.end_ns, now_ns + 1) - now_ns;
	return recording;
}

void recording_release(struct recording *recording)
{
	if (--recording->references > 0)
		return;
	recording_forget(recording);
	for_each_sink(sink, recording)
		free(sink->state);
	free(recording);
}

static unsigned cumulative_events(void)
{
	unsigned events = 0;

	for (enum event event = 0; event < EVENT_COUNT; event++)
		events |= event_table[event].is_cumulative ? EVENT_BIT(event) : 0;
	return events;
}

static int add_sinks(struct recording *recording, struct error *error)
{
	const struct options *options = &recording->options;
	const struct sink_kind *kinds[SINK_PLACES] = {
		[SINK_UPLINK] = *options->collector && *options->out ? &uplink_sink : NULL,
		[SINK_FILE] = *options->out || !options_are_continuous(options) ? &file_sink : NULL,
		[SINK_WINDOWS] = *options->dir ? &windows_sink : NULL,
	};

	if (options_use_network(options)) {
		const struct plugin *plugin = plugin_load(error);

		if (!plugin)
			return -ENOENT;
		kinds[SINK_LISTEN] = *options->listen ? plugin->listen : NULL;
		kinds[SINK_PUSH] = *options->push ? plugin->push : NULL;
		kinds[SINK_OTLP] = *options->otlp ? plugin->otlp : NULL;
	}
	for (enum sink_place place = 0; place < SINK_PLACES; place++) {
		const struct sink_kind *kind = kinds[place];
		struct sink *sink = &recording->sinks[place];
		void *state = kind ? calloc(1, kind->state_size) : NULL;

		if (!kind)
			continue;
		if (!state)
			return error_from_errno(error, "cannot start");
		*sink = (struct sink){ kind, recording, .state = state };
		sink->cursor.events = options->sampling.events &
				      (kind->only_cumulative ? cumulative_events() : EVENT_ALL);
		sink->cursor.builder.only_sums = kind->only_sums;
		recording->subscription.cursors[place] = &sink->cursor;
		recording->sinks_at_work++;
	}
	if (*options->dir) {
		recording->journal.events = options->sampling.events;
		recording->subscription.cursors[SINK_PLACES] = &recording->journal;
		recording->subscription.urgent = &recording->sinks[SINK_WINDOWS].cursor;
	}
	return 0;
}

/* The file is written again whole. */
static void take_over_samples(struct recording *recording, struct recording *earlier)
{
	struct sink *file = &earlier->sinks[SINK_FILE];

	if (file->is_done && !uplink_has_delivered(&earlier->sinks[SINK_UPLINK]))
		recording->sinks[SINK_FILE].held = sink_take(file);
}

static int try_to_open(struct sink *sink, struct error *error)
{
	return sink->kind->open ? sink->kind->open(sink, error) : 0;
}

bool recording_outlasts(const struct options *options, int err)
{
	static const int passing[] = {
		EADDRINUSE, EADDRNOTAVAIL, ENOSPC, EDQUOT, EROFS, EIO, ESTALE
	};

	for (size_t i = 0; i < ARRAY_COUNT(passing); i++)
		if (err == -passing[i])
			return options->is_launch && options_are_continuous(options);
	return false;
}

static int open_sink(struct sink *sink, struct error *error)
{
	int err = try_to_open(sink, error);

	if (!recording_outlasts(&sink->recording->options, err))
		return err;
	log_line("%s; trying again while the program runs", error->text);
	sink->obstacle = *error;
	sink->is_waiting = true;
	return 0;
}

/* Its samples wait in its cursor meanwhile. False if the recording ended first. */
static bool wait_until_open(struct sink *sink)
{
	struct error error;

	for (bool goes_on = true; sink->is_waiting && goes_on;) {
		goes_on = sink_rest(sink, clock_ns(CLOCK_MONOTONIC) + RETRY_NS);
		sink->is_waiting = try_to_open(sink, &error) != 0;
	}
	return !sink->is_waiting;
}

static void finish_sink(struct sink *sink)
{
	struct recording *recording = sink->recording;
	atomic_uint *busy = recording->busy;

	if (--recording->sinks_at_work == 0)
		stream_unsubscribe(&recording->subscription);
	cursor_close(&sink->cursor);
	if (sink->kind == &windows_sink)
		cursor_close(&recording->journal);
	thread_set_flag(&sink->is_done);
	recording_release(recording);
	(*busy)--;
}

/* A descendant opens its sinks here, so that one that is stuck does not hold up its start. */
static void *run_sink(void *argument)
{
	struct sink *sink = argument;
	struct error error;

	if (options_are_first_process(&sink->recording->options) || !open_sink(sink, &error)) {
		if (wait_until_open(sink) || sink->kind->runs_unopened)
			sink->kind->run(sink);
	} else {
		log_line("process %d is not profiled: %s", getpid(), error.text);
		sink_detach(sink);
	}
	finish_sink(sink);
	return NULL;
}

static int start_threads(struct recording *recording, struct error *error)
{
	int err = 0;

	for_each_sink(sink, recording) {
		recording->references++;
		(*recording->busy)++;
		err = err ?: thread_start(NULL, sink->kind->name, run_sink, sink);
		if (err)
			finish_sink(sink);
	}
	if (!err)
		return 0;
	stream_unsubscribe(&recording->subscription);
	return error_set(error, -err, "cannot start a thread: %s", strerror(-err));
}

int recording_start(struct recording *recording, struct stream *stream, struct error *error)
{
	bool is_first = options_are_first_process(&recording->options);

	if (options_are_continuous(&recording->options))
		identity_default_service(&recording->options);

	int err = add_sinks(recording, error);
	uint64_t past_from_ns = recording->earlier ? recording->earlier->past_from_ns : 0;

	if (!err && recording->earlier)
		take_over_samples(recording, recording->earlier);
	recording->earlier = NULL;
	for_each_sink(sink, recording)
		if (!err && is_first)
			err = open_sink(sink, error);
	err = err ?: stream_open(stream, error);
	err = err ?: stream_subscribe(stream, &recording->subscription, error);
	if (!err && options_are_continuous(&recording->options)) {
		recording->past_from_ns = past_from_ns ?: recording->subscription.start.time_ns;
		sample_log_keep_past(&stream->consumer.log, true);
	}
	err = err ?: start_threads(recording, error);
	/* So that a command which calls _exit at once still has its file. */
	if (!err && is_first)
		uplink_flush(&recording->sinks[SINK_UPLINK]);
	return err;
}

bool recording_is_spent(const struct recording *recording)
{
	const struct sink *file = &recording->sinks[SINK_FILE];

	return !recording_is_running(recording) && !recording->sinks_at_work &&
	       (!file->kind || (*recording->options.out && !file_result_of(file)->err));
}

void recording_forget(struct recording *recording)
{
	for_each_sink(sink, recording) {
		sink_detach(sink);
		pthread_mutex_lock(&sink->lock);
		if (sink->kind->clear)
			sink->kind->clear(sink);
		pthread_mutex_unlock(&sink->lock);
	}
	if (atomic_exchange(&recording->past_from_ns, 0))
		sample_log_keep_past(&recording->subscription.stream->consumer.log, false);
}

bool recording_keeps(const struct recording *recording, uint64_t last_ns)
{
	return !last_ns || recording->past_from_ns;
}

int recording_dump(struct recording *recording, uint64_t last_ns, struct bundle *bundle,
		   struct error *error)
{
	const struct options *options = &recording->options;
	struct sink *file = &recording->sinks[SINK_FILE];
	int err = 0;

	if (file->kind && !last_ns)
		err = sink_copy(file, bundle, error);
	else if (recording->past_from_ns)
		err = past_read(recording, options->sampling.events, last_ns ?: options->every_ns,
				bundle, error);
	if (!err && !bundle_events(bundle))
		err = error_set(error, ENODATA, "recording %u has ended, and is in %s",
				recording->id, file->kind ? options->out : "its outputs");
	return err;
}

int recording_stop(struct recording *recording, const char **files, struct error *error)
{
	struct sink *file = &recording->sinks[SINK_FILE];

	*files = "";
	recording->is_stopped = true;
	stream_unsubscribe(&recording->subscription);

	uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);

	/* A sink that is stuck goes on alone, with its reference. */
	for_each_sink(sink, recording)
		if (!thread_wait_for_flag(&sink->is_done, start_ns + sink->kind->stop_timeout_ns))
			log_line("gave up waiting for the thread %s", sink->kind->name);
	if (!file->kind)
		return 0;
	if (!file->is_done)
		return error_set(error, ETIMEDOUT, "gave up waiting for %s",
				 recording->options.out);
	*files = file_result_of(file)->files;
	*error = file_result_of(file)->error;
	return file_result_of(file)->err;
}
