#include "agent/stream/stream.h"

#include "agent/stream/request.h"
#include "consumer/events/sources.h"
#include "jvm/collection.h"
#include "platform/os/clock.h"
#include "platform/os/runtime.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#define LONGEST_COLLECTION (15 * SECOND)
#define COLLECTION_POLL (5 * MILLISECOND)
#define URGENT_CHECKPOINT_PERIOD SECOND

/* Where they cannot all have their way the oldest has, so that a newcomer disturbs nobody. */
static struct sampling combined_wants(const struct stream *stream)
{
	struct sampling all = { 0 };

	for (const struct subscription *each = stream->subscriptions; each; each = each->next) {
		const struct sampling *wants = &each->wants;

		for (enum event event = 0; event < EVENT_COUNT; event++)
			if (sampling_has(wants, event) &&
			    (!sampling_has(&all, event) ||
			     wants->interval[event] < all.interval[event]))
				all.interval[event] = wants->interval[event];
		if (sampling_has(wants, EVENT_TRACEPOINT))
			memcpy(all.tracepoint, wants->tracepoint, sizeof(all.tracepoint));
		all.events |= wants->events;
		all.depth = MAX(all.depth, wants->depth);
		all.keeps_times |= wants->keeps_times;
		all.is_urgent |= each->urgent != NULL;
		all.collects |= sampling_collects(wants);
		all.collects_at_exit |= wants->collects_at_exit && sampling_has(wants, EVENT_ALLOC);
		all.engine = wants->engine;
		all.walker = wants->walker;
		all.signal = wants->signal;
		all.show_hidden = wants->show_hidden;
	}
	return all;
}

static void publish_status(struct stream *stream)
{
	const struct consumer *consumer = &stream->consumer;
	struct stream_status status = { .config = consumer->config,
					.counters = consumer->counters,
					.methods = consumer->methods.by_id.count,
					.sites = consumer->methods.sites.count,
					.intrusive_events = sources_intrusive_events() };

	status.config.engine = consumer->sampler.config.engine;
	status.config.walker = consumer->walkers.in_use;
	pthread_mutex_lock(&stream->lock);
	stream->status = status;
	pthread_mutex_unlock(&stream->lock);
}

static int configure(struct stream *stream, struct error *error)
{
	struct sampling config = combined_wants(stream);
	int err = consumer_configure(&stream->consumer, &config, error);

	publish_status(stream);
	return err;
}

#define for_each_cursor(cursor, subscription)                                                      \
	for (struct cursor * *(cursor) = (subscription)->cursors;                                  \
	     (cursor) < (subscription)->cursors + SUBSCRIPTION_CURSORS; (cursor)++)                \
		if (*(cursor))

void stream_add_cursor(struct subscription *subscription, size_t index, struct cursor *cursor)
{
	subscription->cursors[index] = cursor;
	cursor->builder.keeps_times = subscription->wants.keeps_times;
	cursor_open(cursor, &subscription->stream->consumer.log);
	if (subscription->is_over)
		cursor_end_at(cursor, &subscription->end);
}

static int subscribe(struct stream *stream, struct subscription *subscription, struct error *error)
{
	const char *traced = stream->consumer.config.tracepoint;

	if (stream->is_closed)
		return error_set(error, ESHUTDOWN, "the process is exiting");
	if (sampling_has(&subscription->wants, EVENT_TRACEPOINT) && *traced &&
	    strcmp(traced, subscription->wants.tracepoint) != 0)
		return error_set(error, EBUSY,
				 "%s is being recorded, and only one tracepoint can be", traced);
	subscription->next = stream->subscriptions;
	stream->subscriptions = subscription;

	int err = configure(stream, error);

	if (err) {
		stream->subscriptions = subscription->next;
		return err;
	}
	/* Another one, which tells of the events and periods that are now on. */
	consumer_checkpoint(&stream->consumer);
	subscription->start = stream->consumer.log.checkpoint;
	for_each_cursor(cursor, subscription)
		stream_add_cursor(subscription, (size_t)(cursor - subscription->cursors), *cursor);
	subscription->end_ns = subscription->duration_ns
				       ? clock_ns(CLOCK_MONOTONIC) + subscription->duration_ns
				       : THREAD_FOR_EVER;
	if (subscription->subscriber)
		subscription->subscriber->begin(subscription);
	return 0;
}

static void unsubscribe(struct stream *stream, struct subscription *subscription)
{
	struct subscription **link = &stream->subscriptions;
	struct error unused;

	while (*link && *link != subscription)
		link = &(*link)->next;
	if (!*link)
		return;
	*link = subscription->next;

	const struct subscriber *subscriber = subscription->subscriber;
	uint64_t rows = stream->consumer.log.rows;

	if (subscriber)
		subscriber->add_rows(subscription, true);
	if (rows != stream->consumer.log.rows)
		consumer_checkpoint(&stream->consumer);
	subscription->end = stream->consumer.log.checkpoint;
	for_each_cursor(cursor, subscription)
		cursor_end_at(*cursor, &subscription->end);
	/* If asking for less fails, the others still get what they want. */
	configure(stream, &unused);
	/* The log can then free the last generation. */
	if (!stream->subscriptions)
		consumer_checkpoint(&stream->consumer);
	thread_set_flag(&subscription->is_over);
	if (subscriber)
		subscriber->read_rows(subscription, true);
}

static void serve(struct stream *stream, struct stream_request *request)
{
	switch (request->kind) {
	case STREAM_SUBSCRIBE:
		request->err = subscribe(stream, request->subscription, request->error);
		break;
	case STREAM_UNSUBSCRIBE:
		unsubscribe(stream, request->subscription);
		break;
	case STREAM_FLUSH:
	case STREAM_DELIVER:
	case STREAM_COLLECT:
		break;
	}
}

static uint64_t next_end(const struct stream *stream)
{
	uint64_t end_ns = THREAD_FOR_EVER;

	for (const struct subscription *each = stream->subscriptions; each; each = each->next)
		end_ns = MIN(end_ns, each->end_ns);
	return end_ns;
}

static void end_those_due(struct stream *stream, uint64_t now_ns, bool ends_all)
{
	for (struct subscription *each = stream->subscriptions, *next; each; each = next) {
		next = each->next;
		each->time_is_up = each->end_ns <= now_ns;
		each->was_cut_short = ends_all && !each->time_is_up;
		if (each->time_is_up || ends_all)
			unsubscribe(stream, each);
	}
}

static bool needs_collection(const struct stream *stream, const struct stream_request *requests,
			     uint64_t now_ns)
{
	for (const struct subscription *each = stream->subscriptions; each; each = each->next)
		if (each->end_ns <= now_ns && sampling_collects(&each->wants))
			return true;
	for (const struct stream_request *each = requests; each; each = each->next)
		if (each->kind == STREAM_COLLECT || (each->kind == STREAM_UNSUBSCRIBE &&
						     sampling_collects(&each->subscription->wants)))
			return true;
	return false;
}

/* Rows wait until somebody wants them. */
static void share_rows(struct stream *stream, bool is_asked)
{
	struct consumer *consumer = &stream->consumer;
	bool is_urgent = consumer->config.is_urgent;

	if (is_asked || sample_log_needs_checkpoint(&consumer->log) ||
	    (is_urgent &&
	     clock_ns(CLOCK_MONOTONIC) >= consumer->checkpoint_ns + URGENT_CHECKPOINT_PERIOD))
		consumer_checkpoint(consumer);
	else if (is_urgent)
		consumer_publish(consumer);
	for (struct subscription *each = stream->subscriptions; each; each = each->next)
		if (each->urgent && consumer->log.samples != stream->samples_told)
			cursor_wake(each->urgent, false);
	stream->samples_told = consumer->log.samples;
}

/* The rings are read meanwhile. An exit has had its own collection. */
static void await_collection(struct stream *stream)
{
	uint64_t round = collection_ask(),
		 deadline_ns = clock_ns(CLOCK_MONOTONIC) + LONGEST_COLLECTION;

	while (!events_has_served(round) && !stream->is_closed &&
	       clock_ns(CLOCK_MONOTONIC) < deadline_ns) {
		ringbuf_wait(stream->consumer.rings, COLLECTION_POLL);
		following_relay();
		consumer_round(&stream->consumer, false);
		share_rows(stream, false);
	}
}

/* Sinks flush all the time, and can get a sample the next time. */
static bool only_flush(const struct stream_request *requests)
{
	while (requests && requests->kind == STREAM_FLUSH)
		requests = requests->next;
	return !requests;
}

static uint64_t add_rows(struct stream *stream)
{
	uint64_t pause = THREAD_FOR_EVER;

	for (struct subscription *each = stream->subscriptions; each; each = each->next) {
		uint64_t wanted =
			each->subscriber ? each->subscriber->add_rows(each, false) : pause;

		pause = MIN(pause, wanted);
	}
	return pause;
}

static uint64_t read_rows(struct stream *stream, const struct stream_request *requests,
			  uint64_t pause)
{
	for (struct subscription *each = stream->subscriptions; each; each = each->next) {
		bool is_asked = false;

		for (const struct stream_request *request = requests; request;
		     request = request->next)
			is_asked |=
				request->subscription == each && request->kind == STREAM_DELIVER;

		uint64_t wanted =
			each->subscriber ? each->subscriber->read_rows(each, is_asked) : pause;

		pause = MIN(pause, wanted);
	}
	return pause;
}

static void answer(struct stream_request *requests)
{
	for (struct stream_request *next; requests; requests = next) {
		next = requests->next;
		thread_post(&requests->done);
	}
}

/* Until it has rings, a request can only be to subscribe. */
static bool prepare(struct stream *stream, struct stream_request *requests)
{
	for (struct stream_request *each = requests; each && !stream->consumer.rings;
	     each = each->next)
		each->err = consumer_prepare(&stream->consumer, sources, each->error);
	if (stream->consumer.rings)
		runtime_use_alarm(ringbuf_alarm(stream->consumer.rings));
	else
		answer(requests);
	return stream->consumer.rings;
}

uint64_t stream_turn(struct stream *stream)
{
	/* Before the round, so that it reads all that was sampled when they were made. */
	struct stream_request *requests = atomic_exchange(&stream->requests, NULL);
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	if ((!requests && !stream->subscriptions) ||
	    (!stream->consumer.rings && !prepare(stream, requests)))
		return THREAD_FOR_EVER;
	if (!stream->is_closed && needs_collection(stream, requests, now_ns))
		await_collection(stream);

	bool is_closed = stream->is_closed, was_on = stream->subscriptions;
	bool is_due = is_closed || next_end(stream) <= now_ns;
	uint64_t pause = consumer_round(&stream->consumer, is_due || !only_flush(requests));
	uint64_t others = add_rows(stream);

	share_rows(stream, requests || is_due);
	publish_status(stream);
	end_those_due(stream, now_ns, is_closed);
	for (struct stream_request *each = requests; each; each = each->next)
		serve(stream, each);
	pause = read_rows(stream, requests, MIN(pause, others));
	answer(requests);
	now_ns = clock_ns(CLOCK_MONOTONIC);
	if (stream->consumer.config.is_urgent)
		pause = MIN(pause, STREAM_URGENT_PAUSE);
	if (stream->requests || (!was_on && stream->subscriptions))
		return 0;
	return MIN(pause, MAX(next_end(stream), now_ns) - now_ns);
}

void stream_begin(struct stream *stream)
{
	stream->turn = stream_turn;
	stream->tid = gettid();
}

void stream_close(struct stream *stream)
{
	stream->is_closed = true;
	runtime_wake();
}

void stream_abandon(struct stream *stream)
{
	sampler_abandon();
	if (stream->consumer.rings)
		ringbuf_destroy(stream->consumer.rings);
}
