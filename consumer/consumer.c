#include "consumer/consumer.h"

#include "consumer/annotations.h"
#include "consumer/descendant.h"
#include "consumer/track.h"
#include "jvm/collection.h"
#include "jvm/jvm.h"
#include "platform/arch/guard.h"
#include "platform/base/hash.h"
#include "platform/os/clock.h"
#include "platform/os/libc.h"
#include "walker/hotspot/layout.h"
#include "walker/rcu.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* A round starts with cold caches, so few long ones cost less. A ring that fills up ends a pause.
 */
#define PAUSE_AFTER_SAMPLES (500 * MILLISECOND)
#define PAUSE_WHEN_IDLE SECOND
#define LONGEST_JVM_START (2 * SECOND)
#define PAUSE_WHEN_OFF (3600 * SECOND)

int consumer_prepare(struct consumer *consumer, const struct source *const sources[EVENT_COUNT],
		     struct error *error)
{
	struct ringbuf *rings = sampler_create_rings();

	if (rings && !generation_begin(consumer)) {
		ringbuf_destroy(rings);
		rings = NULL;
	}
	if (!rings)
		return error_set(error, ENOMEM, "out of memory for the rings and the log");
	consumer->span_salt = hash_word((uint64_t)getpid(), clock_ns(CLOCK_REALTIME));
	consumer->walkers.sampler = consumer->names.sampler = &consumer->sampler;
	consumer->reader.methods = &consumer->methods;
	consumer->reader.naming = &consumer->naming;
	for (enum event event = 0; event < EVENT_COUNT; event++)
		consumer->tracks[event] =
			(struct track){ sources[event], consumer, .event = event };
	walker_tables_use(&consumer->tables, rings);
	sampler_write_to(rings);
	consumer->rings = rings;
	return 0;
}

#define for_each_open_track(track, consumer)                                                       \
	for (struct track * (track) = (consumer)->tracks;                                          \
	     (track) < (consumer)->tracks + EVENT_COUNT; (track)++)                                \
		if ((track)->period)

static void read_record(const uint64_t *words, size_t count, void *context)
{
	const struct sample_header *header = (const struct sample_header *)words;
	struct track *track = &((struct consumer *)context)->tracks[header->event];

	/* A late record of an event that is now off. */
	if (!track->period)
		return;
	generation_check(track->consumer, 0);
	if (header->state == SAMPLE_STATE_SPAN_END)
		annotations_read_spans(track->consumer, header);
	else if (!(track->source->take && track->source->take(track, header)))
		track_add_record(track, words, count);
}

static void drain(void *consumer)
{
	ringbuf_drain(((struct consumer *)consumer)->rings, read_record, consumer);
}

static void count_losses(struct consumer *consumer)
{
	for (enum event event = 0; event < EVENT_COUNT; event++) {
		uint32_t count = (uint32_t)ringbuf_take_lost(consumer->rings, EVENT_COUNT + event);
		uint64_t amount = count ? ringbuf_take_lost(consumer->rings, event) : 0;

		if (count && consumer->tracks[event].period)
			track_append(
				&consumer->tracks[event],
				(struct row){ .time_ms = clock_ns(CLOCK_REALTIME) / MILLISECOND,
					      .event = event,
					      .count = count,
					      .amount = amount });
	}
}

static void tend_tables(struct consumer *consumer)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	guard_check_trap();
	methods_sweep(&consumer->methods, now_ns);
	thread_names_expire(&consumer->names, now_ns);
	rcu_reclaim(drain, consumer);
	if (methods_take_ids_freed(&consumer->methods))
		naming_forget(&consumer->naming);
	generation_check(consumer, now_ns);
}

/* Until a JVM is up its threads have only the kernel's names, so their samples wait if they can. */
static bool awaits_jvm(struct consumer *consumer)
{
	if (!hotspot_reached(HOTSPOT_TYPES) || hotspot_reached(HOTSPOT_OBJECTS))
		return false;

	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	/* The first samples will need them, and a short program's exit would wait for that. */
	if (!consumer->jvm_noticed_ns)
		native_read_ahead(hotspot.libjvm.start);
	consumer->jvm_noticed_ns = consumer->jvm_noticed_ns ?: now_ns;
	return now_ns - consumer->jvm_noticed_ns < LONGEST_JVM_START &&
	       !ringbuf_is_filling(consumer->rings);
}

uint64_t consumer_round(struct consumer *consumer, bool at_boundary)
{
	uint64_t samples_before = consumer->counters.samples;

	if (!consumer->config.events)
		return PAUSE_WHEN_OFF;

	bool reads = at_boundary || !awaits_jvm(consumer);

	for_each_open_track(track, consumer)
		if (track->source->before_round)
			track->source->before_round(track);
	if (reads)
		drain(consumer);
	count_losses(consumer);
	pause_rows_add_safepoints(consumer);

	uint64_t wanted = sampler_maintain(&consumer->sampler);

	if (at_boundary) {
		sampler_write_off_overdue(&consumer->sampler);
		/* A late tick may have just come. */
		drain(consumer);
	}

	uint64_t pause = !reads || consumer->counters.samples != samples_before
				 ? PAUSE_AFTER_SAMPLES
				 : PAUSE_WHEN_IDLE;

	walkers_maintain(&consumer->walkers);
	for_each_open_track(track, consumer)
		if (reads && track->source->after_round)
			track->source->after_round(track);
	if (native_maintain())
		pause = MILLISECOND;
	tend_tables(consumer);
	return wanted < pause ? wanted : pause;
}

static int configure_signals(struct consumer *consumer, const struct sampling *config,
			     struct error *error)
{
	struct sampler_config signals = { .engine = config->engine,
					  .signal = config->signal,
					  .depth = config->depth };

	for (enum event event = 0; event < EVENT_COUNT; event++) {
		const struct source *source = consumer->tracks[event].source;

		if (sampling_has(config, event) && source->ask_for_signals)
			source->ask_for_signals(&signals, config->interval[event]);
	}
	return walkers_configure(&consumer->walkers, &signals, config->walker, error);
}

static void stop_track(struct track *track)
{
	if (track->state && track->source->stop)
		track->source->stop(track);
	free(track->state);
	track->state = NULL;
	track->period = 0;
}

static int configure_track(struct track *track, const struct sampling *config, struct error *error)
{
	track->state = track->state ?: calloc(1, track->source->state_size ?: 1);
	if (!track->state)
		return error_set(error, ENOMEM, "out of memory");
	return track->source->configure ? track->source->configure(track, config, error) : 0;
}

static int configure_sources(struct consumer *consumer, const struct sampling *config,
			     struct error *error)
{
	int err = configure_signals(consumer, config, error);

	for (enum event event = 0; !err && event < EVENT_COUNT; event++)
		if (sampling_has(config, event))
			err = configure_track(&consumer->tracks[event], config, error);
	for (enum event event = 0; !err && event < EVENT_COUNT; event++)
		if (!sampling_has(config, event))
			stop_track(&consumer->tracks[event]);
	return err;
}

int consumer_configure(struct consumer *consumer, const struct sampling *config,
		       struct error *error)
{
	int err = events_check(config->events, error);

	if (!err && native_start() != 0)
		err = error_set(error, ENOMEM, "out of memory for the unwind tables");
	/* With no event on this drops the late ticks of the last run, and names nothing. */
	if (!err && !consumer->config.events) {
		drain(consumer);
		count_losses(consumer);
		pause_rows_add_safepoints(consumer);
	}
	if (err)
		return err;
	err = configure_sources(consumer, config, error);
	if (err) {
		configure_sources(consumer, &consumer->config, &(struct error){ "" });
		return err;
	}

	bool renames = !config->events || config->show_hidden != consumer->naming.show_hidden;

	consumer->config = *config;
	consumer->naming.show_hidden = config->show_hidden;
	for (enum event event = 0; event < EVENT_COUNT; event++) {
		struct track *track = &consumer->tracks[event];

		events_set_job(event, track->source->job, sampling_has(config, event),
			       config->interval[event]);
		if (sampling_has(config, event))
			track->period = (uint64_t)event_table[event].fixed_period
						?: config->interval[event];
	}
	/* Frames are named otherwise from here on, or no longer needed. */
	if (renames && consumer->naming.dictionary->count)
		generation_begin(consumer);
	collection_want_at_exit(config->collects || config->collects_at_exit);
	events_apply();
	return 0;
}

static void flush(struct consumer *consumer, bool is_checkpoint)
{
	for_each_open_track(track, consumer)
		if (track->source->flush)
			track->source->flush(track, is_checkpoint);
}

void consumer_publish(struct consumer *consumer)
{
	flush(consumer, false);
	sample_log_publish(&consumer->log, NULL);
}

static void describe_host(const struct consumer *consumer, struct writer *comments)
{
	char text[512];

	snprintf(text, sizeof(text), "%s%s%s", libc_program_name(), *jvm_program() ? " " : "",
		 jvm_program());
	track_comment(comments, "command", text);
	snprintf(text, sizeof(text), "%d", (int)getpid());
	track_comment(comments, "pid", text);
	if (gethostname(text, sizeof(text)) == 0)
		track_comment(comments, "host", text);
	snprintf(text, sizeof(text), "%016" PRIx64, consumer->span_salt);
	track_comment(comments, "instance", text);
	if (*jvm_description())
		track_comment(comments, "jvm", jvm_description());
}

static uint32_t make_header(struct track *track)
{
	struct naming *naming = &track->consumer->naming;
	struct writer *comments = writer_rewind(&track->consumer->texts);
	const struct native_module *program = native_main_module();
	uint32_t mapping = program ? naming_module(naming, program) : 0;

	if (event_table[track->event].is_named_in_comment)
		track_comment(comments, "event", event_name(track->event));
	if (track->source->before_checkpoint)
		track->source->before_checkpoint(track, comments);
	describe_host(track->consumer, comments);
	return comments->err
		       ? 0
		       : dictionary_add(naming->dictionary,
					(struct entry_parts){ ENTRY_HEADER, &mapping, 1,
							      comments->bytes, comments->size });
}

void consumer_checkpoint(struct consumer *consumer)
{
	uint32_t headers[EVENT_COUNT] = { 0 };

	flush(consumer, true);
	for_each_open_track(track, consumer)
		headers[track->event] = make_header(track);

	struct log_mark mark = sample_log_mark(&consumer->log);

	for_each_open_track(track, consumer) {
		struct row row = { .time_ms = mark.time_ns / MILLISECOND,
				   .event = track->event,
				   .kind = ROW_CHECKPOINT,
				   .amount = track->period,
				   .stack = headers[track->event] };

		if (!row.stack || !sample_log_append(&consumer->log, &row) ||
		    !track->source->add_levels)
			continue;
		track->source->add_levels(track);
		descendants_add_levels(consumer, track->event);
	}
	consumer->checkpoint_ns = mark.monotonic_ns;
	sample_log_publish(&consumer->log, &mark);
	sample_log_tend(&consumer->log);
}
