/* stream.h - the one stream of timed samples, which any number of subscriptions share.
 *
 * The sampler runs every event that some subscription wants, at the shortest interval wanted. The
 * consumer's thread makes a checkpoint in the log when a subscription begins or ends, so its
 * cursors get exactly its own time. Other threads leave it requests, and read the log themselves.
 */
#pragma once

#include "consumer/consumer.h"
#include "consumer/log/cursor.h"
#include "platform/os/clock.h"

/* With a sample's way to the ring and the disk, a kill then loses under 0.2 s. */
#define STREAM_URGENT_PAUSE (150 * MILLISECOND)

enum {
	SUBSCRIPTION_CURSORS = 8
};

struct subscription;

/* Work that the consumer does for a subscription. The last two return how long it may rest. */
struct subscriber {
	void (*begin)(struct subscription *subscription);
	/* After each round, and before the last checkpoint. */
	uint64_t (*add_rows)(struct subscription *subscription, bool is_last);
	/* After each turn's requests, and once more when it is over. */
	uint64_t (*read_rows)(struct subscription *subscription, bool is_asked);
};

struct subscription {
	/* The subscriber sets these. */
	struct sampling wants;
	uint64_t duration_ns;			      /* zero: until it is ended */
	struct cursor *cursors[SUBSCRIPTION_CURSORS]; /* opened and ended with it; may be NULL */
	struct cursor *urgent; /* one of those, whose reader is woken soon after each sample */
	const struct subscriber *subscriber; /* may be NULL */

	atomic_uint is_over;		/* a flag to wait for; the cursors then have their end */
	bool time_is_up, was_cut_short; /* the second by stream_close */
	struct log_mark start, end;

	struct stream *stream;
	struct subscription *next;
	uint64_t end_ns;
};

struct stream_status {
	struct sampling config; /* with the engine and walker in use */
	struct consumer_counters counters;
	uint64_t consumer_cpu_ns, threads, methods, sites;
	unsigned intrusive_events; /* those that would change this host */
};

/* A zeroed one is idle. */
struct stream {
	struct consumer consumer;
	struct subscription *subscriptions; /* newest first */
	struct stream_request *_Atomic requests;
	atomic_bool is_closed;
	uint64_t samples_told; /* the log's count, when urgent cursors were last woken */
	uint64_t (*turn)(struct stream *stream); /* stream_turn, which the plug-in lacks */
	_Atomic pid_t tid;

	pthread_mutex_t lock; /* for the status */
	struct stream_status status;
};

/* Context: the base thread, for these three. */

/* Makes the caller the consumer. */
void stream_begin(struct stream *stream);
/* A round, and the requests. Returns how long it may rest, unless runtime_wake is called. */
uint64_t stream_turn(struct stream *stream);
/* Opens one more cursor for a subscription, or for one that is just over. */
void stream_add_cursor(struct subscription *subscription, size_t index, struct cursor *cursor);

/* Context: any, for these two. They take no lock. */

/* Soon ends every subscription, and refuses new ones. */
void stream_close(struct stream *stream);
/* In the child of a fork: turns sampling off, and leaves the stream to its fate. */
void stream_abandon(struct stream *stream);

/* Context: any thread of ours, for the rest. All but the last wait for the stream's thread. */

/* On failure the subscription is not over, but gets nothing. */
int stream_subscribe(struct stream *stream, struct subscription *subscription, struct error *error);
/* Does nothing if it is over. The subscriber closes its cursors. */
void stream_unsubscribe(struct subscription *subscription);
/* Has the JVM collect its garbage, if the subscription wants that. Its end does so too. */
void stream_collect(struct subscription *subscription);
/* The same, if it only has the event that needs it. */
void stream_collect_anyway(struct subscription *subscription);
/* Makes a checkpoint, unless it is over: its cursors can then read all that was sampled until now.
 */
void stream_flush(struct subscription *subscription);
/* The same, and its subscriber is asked to read them now. */
void stream_deliver(struct subscription *subscription);

struct stream_status stream_status(struct stream *stream);
