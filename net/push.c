#include "net/push.h"

#include "base/hash.h"
#include "net/post.h"
#include "net/pyroscope.h"
#include "os/outage.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

#define LONGEST_PERIOD_NS (15 * SECOND)
#define LONGEST_BACKOFF_NS (60 * SECOND)
#define QUEUE_BYTES ((size_t)8 << 20)

struct pusher {
	const struct options *options;
	struct net_counters *counters;
	struct chunk_queue queue; /* request bodies */
	uint64_t period_ns, backoff_ns, next_attempt;
	struct outage failures, refusals;
};

static int check_settings(struct sink *sink, struct error *error)
{
	const struct options *options = &sink->recording->options;

	*(struct pusher *)sink->state =
		(struct pusher){ options, &sink->recording->net_counters,
				 .period_ns = MIN(options->every_ns, LONGEST_PERIOD_NS) };
	return post_check(options, error) ?: pyroscope_check_labels(options, error);
}

static void drop_oldest(struct pusher *pusher)
{
	chunk_queue_drop(&pusher->queue);
	pusher->counters->push_dropped++;
}

static bool is_too_old(const struct chunk *request)
{
	/* With a minute to spare for the server's clock. */
	return request->time_ns + (PYROSCOPE_MAX_AGE_SECONDS - 60) * SECOND <
	       clock_ns(CLOCK_REALTIME);
}

static void enqueue(struct pusher *pusher, struct bundle bundle)
{
	struct chunk_queue *queue = &pusher->queue;

	for (enum event event = 0; event < EVENT_COUNT; event++)
		if (bundle.profiles[event] &&
		    !pyroscope_encode(bundle.profiles[event], event, pusher->options, queue))
			pusher->counters->push_dropped++;
	bundle_clear(&bundle);
	while (queue->oldest && (queue->bytes > QUEUE_BYTES || is_too_old(queue->oldest)))
		drop_oldest(pusher);
}

/* Doubles the wait, and takes a random part of it so that a fleet does not come back at once. */
static void back_off(struct pusher *pusher, uint64_t at_least_ns)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC);

	pusher->backoff_ns = pusher->backoff_ns ? MIN(2 * pusher->backoff_ns, LONGEST_BACKOFF_NS)
						: MIN(pusher->period_ns, SECOND);

	uint64_t half = pusher->backoff_ns / 2;

	pusher->next_attempt = now + MAX(at_least_ns, half + hash_word(0, now) % half);
}

/* False if the request is still in the queue. */
static bool send_oldest(struct pusher *pusher)
{
	struct post_result result = post_send(pusher->options, pusher->queue.oldest);
	struct net_counters *counters = pusher->counters;
	char text[sizeof(result.error.text) + 32];

	if (result.outcome == POST_ACCEPTED) {
		counters->pushed++;
		chunk_queue_drop(&pusher->queue);
		pusher->backoff_ns = 0;
		return true;
	}
	counters->push_failures++;
	snprintf(text, sizeof(text), "cannot push: %s", result.error.text);
	if (result.outcome == POST_REFUSED) {
		outage_report(&pusher->refusals, text, "such profiles are dropped");
		drop_oldest(pusher);
		return true;
	}
	outage_report(&pusher->failures, text, "profiles wait in a bounded queue");
	back_off(pusher, result.retry_after_ns);
	return false;
}

static void run(struct sink *sink)
{
	struct pusher *pusher = sink->state;
	uint64_t next_batch = clock_ns(CLOCK_MONOTONIC) + pusher->period_ns;

	while (sink_rest(sink, pusher->queue.oldest ? MIN(next_batch, pusher->next_attempt)
						    : next_batch)) {
		uint64_t now = clock_ns(CLOCK_MONOTONIC);

		if (now >= next_batch) {
			stream_collect(&sink->recording->subscription);
			enqueue(pusher, sink_take(sink));
			next_batch = now + pusher->period_ns;
		}
		if (pusher->queue.oldest && now >= pusher->next_attempt)
			send_oldest(pusher);
	}
	/* What is left goes for as long as the server takes it. */
	enqueue(pusher, sink_take(sink));
	while (pusher->queue.oldest && send_oldest(pusher))
		continue;
	chunk_queue_clear(&pusher->queue);
}

/* Not the URL, which may hold a secret. */
static void print_status(const struct sink *sink, struct writer *out)
{
	const struct net_counters *counters = &sink->recording->net_counters;

	writer_printf(out,
		      "pushed %" PRIu64 "\npush_failures %" PRIu64 "\npush_dropped %" PRIu64 "\n",
		      counters->pushed, counters->push_failures, counters->push_dropped);
}

const struct sink_kind push_sink = {
	.name = "sigwalk-push",
	.state_size = sizeof(struct pusher),
	.stop_patience_ns = 3 * SECOND,
	.open = check_settings,
	.run = run,
	.print_status = print_status,
};
