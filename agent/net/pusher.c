#include "agent/net/pusher.h"

#include "platform/base/hash.h"
#include "platform/os/outage.h"

#include <stdio.h>
#include <sys/param.h>

#define LONGEST_PERIOD_NS (15 * SECOND)
#define LONGEST_BACKOFF_NS (60 * SECOND)
/* Pyroscope's hour, with a minute to spare for its clock. */
#define OLDEST_NS (59 * (60 * SECOND))
#define QUEUE_BYTES ((size_t)8 << 20)

enum {
	TRIES_IN_PLACE = 3,
	TRIES_OF_A_BUSY_SERVER = 8, /* it fails whatever is sent, so all must wait */
};

/* Requests that wait together. */
struct lane {
	struct chunk_queue queue;
	uint64_t backoff_ns, next_attempt;
};

struct pusher {
	struct sink *sink;
	const struct push_protocol *protocol;
	struct push_counters *counters;
	uint64_t period_ns;
	struct post_client client;
	uint64_t quiet_until; /* as the server has asked, of every request */
	/* The server may keep turning a request away for what it holds, so that one steps aside. */
	struct lane fresh, turned_away;
	unsigned strikes; /* fresh ones that were turned away, since one was accepted */
	struct outage failures, refusals;
};

static void drop_oldest(struct pusher *pusher, struct lane *lane)
{
	chunk_queue_drop(&lane->queue);
	pusher->counters->dropped++;
}

static void trim(struct pusher *pusher, struct lane *lane)
{
	while (lane->queue.oldest &&
	       (pusher->fresh.queue.bytes + pusher->turned_away.queue.bytes > QUEUE_BYTES ||
		lane->queue.oldest->time_ns + OLDEST_NS < clock_ns(CLOCK_REALTIME)))
		drop_oldest(pusher, lane);
}

static void enqueue(struct pusher *pusher, struct bundle bundle)
{
	for (enum event event = 0; event < EVENT_COUNT; event++)
		if (bundle.profiles[event] &&
		    !pusher->protocol->encode(pusher->sink, bundle.profiles[event], event,
					      &pusher->fresh.queue))
			pusher->counters->dropped++;
	bundle_clear(&bundle);
	trim(pusher, &pusher->turned_away);
	trim(pusher, &pusher->fresh);
}

/* Doubles the wait, and takes a random part of it so that a fleet does not come back at once. */
static void back_off(const struct pusher *pusher, struct lane *lane)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC);

	lane->backoff_ns = lane->backoff_ns ? MIN(2 * lane->backoff_ns, LONGEST_BACKOFF_NS)
					    : MIN(pusher->period_ns, SECOND);

	uint64_t half = lane->backoff_ns / 2;

	lane->next_attempt = now + half + hash_word(0, now) % half;
}

/* Requests keep their order through a short failure. */
static void turn_away(struct pusher *pusher, struct lane *lane)
{
	struct lane *aside = &pusher->turned_away;
	bool is_fresh = lane == &pusher->fresh, is_first = !aside->queue.oldest;

	pusher->strikes += is_fresh;

	bool stays = is_fresh && is_first && pusher->strikes < TRIES_IN_PLACE;

	if (!stays)
		chunk_queue_add(&aside->queue, chunk_queue_take(&lane->queue));
	if (!stays && is_fresh && is_first)
		back_off(pusher, aside);
	if (stays || !is_fresh || pusher->strikes >= TRIES_OF_A_BUSY_SERVER)
		back_off(pusher, lane);
}

/* False if no answer came, or the server asked for a pause. */
static bool send_oldest(struct pusher *pusher, struct lane *lane)
{
	struct post_result result;
	enum push_outcome outcome =
		pusher->protocol->send(pusher->sink, &pusher->client, lane->queue.oldest, &result);
	char text[sizeof(result.error.text) + 32];

	if (outcome == PUSH_ACCEPTED) {
		pusher->counters->accepted++;
		chunk_queue_drop(&lane->queue);
		lane->backoff_ns = 0;
		pusher->strikes = 0;
		return true;
	}
	pusher->counters->failures++;
	snprintf(text, sizeof(text), "%s: %s", pusher->protocol->failure, result.error.text);
	if (outcome == PUSH_REFUSED) {
		outage_report(&pusher->refusals, text, "such profiles are dropped");
		drop_oldest(pusher, lane);
		return true;
	}
	outage_report(&pusher->failures, text, "profiles wait in a bounded queue");
	pusher->quiet_until = clock_ns(CLOCK_MONOTONIC) + result.retry_after_ns;
	if (result.status)
		turn_away(pusher, lane);
	else
		back_off(pusher, lane);
	return result.status && !result.retry_after_ns;
}

/* When the fresh ones must wait, all must. */
static uint64_t next_attempt(const struct pusher *pusher, const struct lane *lane)
{
	return lane->queue.oldest ? MAX(MAX(lane->next_attempt, pusher->fresh.next_attempt),
					pusher->quiet_until)
				  : UINT64_MAX;
}

/* Each request has one more try, for as long as the server answers. */
static void send_the_rest(struct pusher *pusher)
{
	struct lane *lanes[] = { &pusher->fresh,
				 &(struct lane){ .queue = pusher->turned_away.queue } };
	bool answers = true;

	pusher->turned_away.queue = (struct chunk_queue){ 0 };
	for (size_t i = 0; i < 2; i++) {
		while (answers && lanes[i]->queue.oldest) {
			pusher->strikes = TRIES_IN_PLACE;
			answers = send_oldest(pusher, lanes[i]);
		}
		while (lanes[i]->queue.oldest)
			drop_oldest(pusher, lanes[i]);
	}
	while (pusher->turned_away.queue.oldest)
		drop_oldest(pusher, &pusher->turned_away);
}

void pusher_run(struct sink *sink, const struct push_protocol *protocol,
		struct push_counters *counters)
{
	struct pusher pusher = { sink, protocol, counters,
				 .period_ns = MIN(sink->recording->options.every_ns,
						  LONGEST_PERIOD_NS) };
	uint64_t next_batch = clock_ns(CLOCK_MONOTONIC) + pusher.period_ns;

	while (sink_rest(sink, MIN(next_batch, MIN(next_attempt(&pusher, &pusher.fresh),
						   next_attempt(&pusher, &pusher.turned_away))))) {
		uint64_t now = clock_ns(CLOCK_MONOTONIC);

		if (now >= next_batch) {
			stream_collect(&sink->recording->subscription);
			enqueue(&pusher, sink_take(sink));
			next_batch = now + pusher.period_ns;
		}
		if (now >= next_attempt(&pusher, &pusher.fresh))
			send_oldest(&pusher, &pusher.fresh);
		else if (now >= next_attempt(&pusher, &pusher.turned_away))
			send_oldest(&pusher, &pusher.turned_away);
	}
	enqueue(&pusher, sink_take(sink));
	send_the_rest(&pusher);
	post_client_clear(&pusher.client);
}
