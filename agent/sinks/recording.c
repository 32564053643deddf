#include "agent/sinks/recording.h"

#include "agent/sinks/file.h"
#include "agent/sinks/identity.h"
#include "agent/sinks/ownership.h"
#include "agent/sinks/past.h"
#include "agent/sinks/workers.h"
#include "platform/base/array.h"
#include "platform/os/clock.h"
#include "platform/os/runtime.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

struct recording *recording_new(const struct options *options, atomic_uint *busy)
{
	struct recording *recording = calloc(1, sizeof(*recording));

	if (!recording)
		return NULL;
	recording->options = *options;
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

static void add_sinks(struct recording *recording)
{
	const struct options *options = &recording->options;
	const bool is_wanted[SINK_PLACES] = {
		[SINK_FILE] = *options->out || !options_are_continuous(options),
		[SINK_PUSH] = *options->push,
		[SINK_OTLP] = *options->otlp,
		[SINK_LISTEN] = *options->listen,
		[SINK_WINDOWS] = *options->dir,
	};

	for (enum sink_place place = 0; place < SINK_PLACES; place++)
		if (is_wanted[place])
			workers_add(recording, place);
}

/* The file is written again whole. */
static void take_over_samples(struct recording *recording, struct recording *earlier)
{
	struct sink *file = &earlier->sinks[SINK_FILE];

	if (file->is_done && earlier->to_record.phase != UPLINK_DELIVERED)
		recording->sinks[SINK_FILE].held = sink_take(file);
}

bool recording_outlasts(const struct options *options, int err)
{
	static const int of_environment[] = {
		EADDRINUSE, EADDRNOTAVAIL, ENOSPC, EDQUOT, EROFS,  EIO,	   ESTALE,
		EACCES,	    EPERM,	   EMFILE, ENFILE, ENOMEM, EAGAIN, RUNTIME_NO_LIBC
	};

	for (size_t i = 0; i < ARRAY_COUNT(of_environment); i++)
		if (err == -of_environment[i])
			return options->is_launch && options_are_continuous(options);
	return false;
}

static void give_up(struct recording *recording)
{
	uint64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + SECOND;

	recording->has_failed = true;
	thread_set_flag(&recording->is_decided);
	for_each_sink(sink, recording) {
		if (sink->is_dormant)
			workers_dismiss(sink);
		/* So that its port is free for the next try. */
		thread_wait_for_flag(&sink->is_done, deadline_ns);
	}
}

int recording_start(struct recording *recording, struct stream *stream, struct error *error)
{
	bool is_continuous = options_are_continuous(&recording->options);
	uint64_t past_from_ns = recording->earlier ? recording->earlier->past_from_ns : 0;
	int err = 0;

	if (is_continuous)
		identity_default_service(&recording->options);
	add_sinks(recording);
	ownership_prepare(recording);
	if (recording->earlier)
		take_over_samples(recording, recording->earlier);
	recording->earlier = NULL;
	for_each_sink(sink, recording)
		if (!err && ownership_starts_with(recording, sink))
			err = workers_open(sink, error);
	err = err ?: stream_subscribe(stream, &recording->subscription, error);
	if (err) {
		give_up(recording);
	} else if (is_continuous) {
		recording->past_from_ns = past_from_ns ?: recording->subscription.start.time_ns;
		sample_log_keep_past(&stream->consumer.log, true);
	}
	return err;
}

bool recording_is_spent(const struct recording *recording)
{
	const struct sink *file = &recording->sinks[SINK_FILE];

	return !recording_is_running(recording) && !recording->sinks_at_work &&
	       (!file->recording || (*recording->options.out && !file_result_of(file)->err));
}

void recording_forget(struct recording *recording)
{
	for_each_sink(sink, recording)
		sink_detach(sink);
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

	if (file->recording && !last_ns)
		err = sink_copy(file, bundle, error);
	else if (recording->past_from_ns)
		err = past_read(recording, options->sampling.events, last_ns ?: options->every_ns,
				bundle, error);
	if (!err && !bundle_events(bundle))
		err = error_set(error, ENODATA, "recording %u has ended, and is in %s",
				recording->id, file->recording ? options->out : "its outputs");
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
		if (!thread_wait_for_flag(&sink->is_done, start_ns + sink->stop_timeout_ns))
			log_line("gave up waiting for the thread %s", sink->name);
	if (!file->recording)
		return 0;
	if (!file->is_done)
		return error_set(error, ETIMEDOUT, "gave up waiting for %s",
				 recording->options.out);
	*files = file_result_of(file)->files;
	*error = file_result_of(file)->error;
	return file_result_of(file)->err;
}
