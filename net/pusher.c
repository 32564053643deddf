#include "net/pusher.h"

#include "base/hash.h"
#include "net/post.h"
#include "net/pyroscope.h"
#include "os/outage.h"
#include "os/thread.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define LONGEST_PERIOD_NS (15 * SECOND)
#define LONGEST_BACKOFF_NS (60 * SECOND)
#define QUEUE_BYTES ((size_t)8 << 20)

struct pusher {
	const struct net_host *host;
	pthread_t thread;
	bool has_thread;
	sem_t stop;

	/* The thread's own. */
	struct recording *recording;
	struct chunk_queue queue; /* request bodies */
	uint64_t period_ns, backoff_ns, next_attempt;
	struct outage failures, refusals;
};

int pusher_open(const struct net_host *host, struct pusher **opened, struct error *error)
{
	int err = post_check(host->options, error) ?: pyroscope_check_labels(host->options, error);

	if (err)
		return err;

	struct pusher *pusher = calloc(1, sizeof(*pusher));

	if (!pusher)
		return error_from_errno(error, "cannot push");
	pusher->host = host;
	pusher->period_ns = MIN(host->options->every_ns, LONGEST_PERIOD_NS);
	sem_init(&pusher->stop, 0, 0);
	*opened = pusher;
	return 0;
}

static void drop_oldest(struct pusher *pusher)
{
	chunk_queue_drop(&pusher->queue);
	pusher->host->counters->push_dropped++;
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
		    !pyroscope_encode(bundle.profiles[event], event, pusher->host->options, queue))
			pusher->host->counters->push_dropped++;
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
	struct post_result result = post_send(pusher->host->options, pusher->queue.oldest);
	struct net_counters *counters = pusher->host->counters;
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

static void *run(void *argument)
{
	struct pusher *pusher = argument;
	uint64_t next_batch = clock_ns(CLOCK_MONOTONIC) + pusher->period_ns;

	while (!thread_wait(&pusher->stop, pusher->queue.oldest
						   ? MIN(next_batch, pusher->next_attempt)
						   : next_batch)) {
		uint64_t now = clock_ns(CLOCK_MONOTONIC);

		if (now >= next_batch) {
			enqueue(pusher, pusher->host->recording_take(pusher->recording));
			next_batch = now + pusher->period_ns;
		}
		if (pusher->queue.oldest && now >= pusher->next_attempt)
			send_oldest(pusher);
	}
	enqueue(pusher, pusher->host->recording_stop(pusher->recording));
	while (pusher->queue.oldest && send_oldest(pusher))
		continue;
	chunk_queue_clear(&pusher->queue);
	return NULL;
}

int pusher_start(struct pusher *pusher, struct error *error)
{
	const struct net_host *host = pusher->host;
	int err = host->recording_start(&host->options->sampling, &pusher->recording, error);

	if (err)
		return err;
	err = thread_start(&pusher->thread, "sigwalk-push", run, pusher);
	pusher->has_thread = !err;
	if (!err)
		return 0;

	struct bundle rest = host->recording_stop(pusher->recording);

	bundle_clear(&rest);
	return error_set(error, -err, "cannot start a thread: %s", strerror(-err));
}

bool pusher_stop(struct pusher *pusher, uint64_t deadline_ns)
{
	sem_post(&pusher->stop);
	if (pusher->has_thread && !thread_join_by(pusher->thread, deadline_ns))
		return false;
	free(pusher);
	return true;
}
