#include "agent/sinks/workers.h"

#include "agent/sinks/file.h"
#include "agent/sinks/plugin.h"
#include "agent/sinks/recording.h"
#include "agent/sinks/windows.h"
#include "platform/os/clock.h"

#include <errno.h>
#include <stdlib.h>

#define RETRY_NS (2 * SECOND)

/* What must be known of a sink before the plug-in is loaded. */
static const struct place {
	const char *thread, *option;
	const struct sink_kind *kind; /* NULL if it is the plug-in's */
	uint64_t stop_timeout_ns;
	bool only_cumulative; /* its cursor reads only such events */
	bool only_sums;	      /* as for a builder */
} places[SINK_PLACES] = {
	[SINK_FILE] = { "sigwalk-file", "out", &file_sink, .stop_timeout_ns = 20 * SECOND },
	/* Each value of a label is a series of its own, and a tenant may have only 5,000. */
	[SINK_PUSH] = { "sigwalk-push", "push", NULL, 3 * SECOND, .only_sums = true },
	[SINK_OTLP] = { "sigwalk-otlp", "otlp", .stop_timeout_ns = 3 * SECOND },
	[SINK_LISTEN] = { "sigwalk-listen", "listen", NULL, 3 * SECOND, .only_cumulative = true },
	[SINK_WINDOWS] = { "sigwalk-store", "dir", &windows_sink, .stop_timeout_ns = 10 * SECOND },
};

static unsigned cumulative_events(void)
{
	unsigned events = 0;

	for (enum event event = 0; event < EVENT_COUNT; event++)
		events |= event_table[event].is_cumulative ? EVENT_BIT(event) : 0;
	return events;
}

static const struct place *place_of(const struct sink *sink)
{
	return &places[sink - sink->recording->sinks];
}

void workers_add(struct recording *recording, enum sink_place index)
{
	const struct place *place = &places[index];
	struct sink *sink = &recording->sinks[index];

	*sink = (struct sink){ recording, place->thread, place->stop_timeout_ns,
			       .is_dormant = true };
	sink->cursor.events = recording->options.sampling.events &
			      (place->only_cumulative ? cumulative_events() : EVENT_ALL);
	sink->cursor.takes_foreign = index != SINK_FILE;
	sink->cursor.builder.only_sums = place->only_sums;
	recording->sinks_at_work++;
	recording->references++;
	(*recording->busy)++;
}

static int load_kind(struct sink *sink, struct error *error)
{
	const struct place *place = place_of(sink);
	const struct plugin *plugin = place->kind ? NULL : plugin_load(error);

	if (!place->kind && !plugin)
		return -ENOENT;

	const struct sink_kind *kind = place->kind ?: plugin->kinds[place - places];

	sink->state = calloc(1, kind->state_size);
	if (!sink->state)
		return error_from_errno(error, "cannot start");
	sink->kind = kind;
	return 0;
}

static int try_to_open(struct sink *sink, struct error *error)
{
	return (sink->kind ? 0 : load_kind(sink, error)) ?: sink->kind->open(sink, error);
}

/* True if the host is to run on while the sink waits. */
static bool note_obstacle(struct sink *sink, int err, const struct error *error)
{
	if (!recording_outlasts(&sink->recording->options, err))
		return false;
	log_line("%s; trying again while the program runs", error->text);
	sink->obstacle = *error;
	sink->is_waiting = true;
	return true;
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

static void finish(struct sink *sink)
{
	struct recording *recording = sink->recording;
	atomic_uint *busy = recording->busy;

	/* Here, since what it has open is in this thread's table. */
	if (sink->kind && sink->kind->clear)
		sink->kind->clear(sink);
	if (--recording->sinks_at_work == 0 && !recording->has_failed)
		stream_unsubscribe(&recording->subscription);
	cursor_close(&sink->cursor);
	if (sink == &recording->sinks[SINK_WINDOWS])
		cursor_close(&recording->journal);
	thread_set_flag(&sink->is_done);
	recording_release(recording);
	runtime_count_down(busy);
}

static void *work(void *argument)
{
	struct sink *sink = argument;
	struct recording *recording = sink->recording;
	struct error error;
	int err = try_to_open(sink, &error);

	sink->is_waiting = false;
	if (err && note_obstacle(sink, err, &error))
		err = 0;
	if (err)
		sink->obstacle = error;
	sink->open_err = err;
	thread_set_flag(&sink->has_opened);
	thread_wait_for_flag(&recording->is_decided, THREAD_FOR_EVER);
	if (err && !recording->has_failed) {
		log_line("process %d is not profiled: %s", getpid(), error.text);
		sink_detach(sink);
	} else if (!recording->has_failed &&
		   (wait_until_open(sink) || (sink->kind && sink->kind->runs_unopened))) {
		sink->kind->run(sink);
	}
	finish(sink);
	return NULL;
}

int workers_wake(struct sink *sink, struct error *error)
{
	const struct place *place = place_of(sink);
	int err = place->kind
			  ? thread_start(NULL, place->thread, work, sink)
			  : runtime_spawn_with_libc(THREAD_OWN_TABLE, place->thread, work, sink);

	if (!err)
		sink->is_dormant = false;
	runtime_explain(err, place->option, error);
	/* The host may start a thread of its own yet. */
	if (err == -RUNTIME_NO_LIBC && (sink->is_waiting || note_obstacle(sink, err, error)))
		return 0;
	return err;
}

int workers_open(struct sink *sink, struct error *error)
{
	int err = workers_wake(sink, error);

	if (err || sink->is_dormant)
		return err;
	thread_wait_for_flag(&sink->has_opened, THREAD_FOR_EVER);
	if (sink->open_err)
		*error = sink->obstacle;
	return sink->open_err;
}

void workers_dismiss(struct sink *sink)
{
	sink->is_dormant = false;
	finish(sink);
}

void workers_run_last(struct sink *sink)
{
	workers_wake(sink, &(struct error){ "" });
	if (!sink->is_dormant)
		return;
	sink->is_dormant = false;
	if (place_of(sink)->kind)
		work(sink);
	else
		finish(sink);
}
