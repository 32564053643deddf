#include "consumer/consumer.h"

#include "consumer/annotations.h"
#include "consumer/track.h"
#include "jvm/collection.h"
#include "platform/arch/guard.h"
#include "platform/base/hash.h"
#include "platform/os/clock.h"
#include "pprof/model.h"
#include "walker/hotspot/layout.h"
#include "walker/rcu.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

/* A ring that fills up ends a pause early. */
#define PAUSE_AFTER_SAMPLES (100 * MILLISECOND)
#define PAUSE_WHEN_IDLE SECOND
#define LONGEST_JVM_START (2 * SECOND)
#define PAUSE_WHEN_OFF (3600 * SECOND)

int consumer_prepare(struct consumer *consumer, const struct source *const sources[EVENT_COUNT],
		     struct error *error)
{
	struct ringbuf *rings = sampler_create_rings();
	uint64_t span_salt = hash_word((uint64_t)getpid(), clock_ns(CLOCK_REALTIME));

	if (!rings)
		return error_set(error, ENOMEM, "out of memory for the rings");
	consumer->walkers.sampler = consumer->names.sampler = &consumer->sampler;
	consumer->reader.methods = &consumer->methods;
	for (enum event event = 0; event < EVENT_COUNT; event++)
		consumer->tracks[event] =
			(struct track){ sources[event], consumer, event,
					.slice.hides_leaf_stubs = sources[event]->hides_leaf_stubs,
					.slice.span_salt = span_salt };
	walker_tables_use(&consumer->tables, rings);
	sampler_write_to(rings);
	consumer->rings = rings;
	return 0;
}

#define for_each_open_track(track, consumer)                                                       \
	for (struct track * (track) = (consumer)->tracks;                                          \
	     (track) < (consumer)->tracks + EVENT_COUNT; (track)++)                                \
		if ((track)->slice.profile)

static void read_record(const uint64_t *words, size_t count, void *context)
{
	const struct sample_header *header = (const struct sample_header *)words;
	struct track *track = &((struct consumer *)context)->tracks[header->event];

	/* A late record of an event that is now off. */
	if (!track->slice.profile)
		return;
	if (header->state == SAMPLE_STATE_SPAN_END)
		annotations_read_spans(&track->consumer->reader, &track->slice, header);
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

		if (count > 0)
			track_lose(&consumer->tracks[event],
				   &(struct sample_header){
					   .count = count,
					   .amount = ringbuf_take_lost(consumer->rings, event),
					   .time_ms = (int64_t)(clock_ns(CLOCK_REALTIME) /
								MILLISECOND) });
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
		for_each_open_track(track, consumer)
			slice_forget(&track->slice);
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
	profile_free(slice_close(&track->slice));
}

/* Out of memory, it stays closed until the next cut. */
static void match_track(struct track *track, enum event event, const struct sampling *config)
{
	int64_t period = event_table[event].fixed_period ?: (int64_t)config->interval[event];
	struct slice *slice = &track->slice;

	if (slice->show_hidden != config->show_hidden)
		slice_forget(slice);
	slice->show_hidden = config->show_hidden;
	if (!slice->profile && !slice_open(slice, event, (uint64_t)period))
		return;
	slice->profile->info.period = period;
	if (config->keeps_times)
		times_set_resolution(slice->profile, 1);
	else
		times_forget(slice->profile);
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
	/* With no slice open this drops the late ticks of the last run, and names nothing. */
	if (!err && !consumer->config.events) {
		drain(consumer);
		count_losses(consumer);
	}
	if (err)
		return err;
	err = configure_sources(consumer, config, error);
	if (err) {
		configure_sources(consumer, &consumer->config, &(struct error){ "" });
		return err;
	}
	consumer->config = *config;
	for (enum event event = 0; event < EVENT_COUNT; event++) {
		struct track *track = &consumer->tracks[event];

		events_set_job(event, track->source->job, sampling_has(config, event),
			       config->interval[event]);
		if (sampling_has(config, event))
			match_track(track, event, config);
	}
	collection_want_at_exit(config->collects);
	events_apply();
	return 0;
}

struct bundle consumer_cut(struct consumer *consumer)
{
	struct bundle slices = { 0 };

	for (enum event event = 0; event < EVENT_COUNT; event++) {
		struct track *track = &consumer->tracks[event];

		if (!sampling_has(&consumer->config, event))
			continue;
		if (track->slice.profile && track->source->before_cut)
			track->source->before_cut(track);
		slices.profiles[event] = slice_close(&track->slice);
		match_track(track, event, &consumer->config);
		if (slices.profiles[event] && track->source->after_cut)
			track->source->after_cut(track, slices.profiles[event]);
	}
	return slices;
}
