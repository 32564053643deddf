/* stream.h - the one stream of timed samples, which any number of subscriptions share.
 *
 * The sampler runs every event that some subscription wants, at the shortest interval wanted. The
 * consumer's thread makes a checkpoint in the log when a subscription begins or ends, so its
 * cursors get exactly its own time. Other threads leave it requests, and read the log themselves.
 */
#pragma once

#include "consumer/consumer.h"
#include "consumer/log/cursor.h"

enum {
	SUBSCRIPTION_CURSORS = 7
};

struct subscription {
	/* The subscriber sets these. */
	struct sampling wants;
	uint64_t duration_ns;			      /* zero: until it is ended */
	struct cursor *cursors[SUBSCRIPTION_CURSORS]; /* opened and ended with it; may be NULL */
	struct cursor *urgent; /* one of those, whose reader is woken soon after each sample */
	const int *end_event;  /* if given, an eventfd that tells of the end */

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
};

/* A zeroed one is not open yet. */
struct stream {
	struct consumer consumer;
	struct subscription *subscriptions; /* newest first */
	struct stream_request *_Atomic requests;
	atomic_bool is_closed, is_quitting;
	uint64_t samples_told; /* the log's count, when urgent cursors were last woken */

	pthread_mutex_t lock; /* for the rest */
	struct stream_status status;
	_Atomic pid_t tid;
	pthread_t thread;
	bool is_open;
};

/* Context: our own table. Starts its thread. Later calls do nothing. */
int stream_open(struct stream *stream, struct error *error);

/* Context: our own table. Ends the thread of one that is closed, and that nobody uses. */
void stream_quit(struct stream *stream);

/* Context: any, for these two. They take no lock. */

/* Soon ends every subscription, and refuses new ones. */
void stream_close(struct stream *stream);
/* In the child of a fork: turns sampling off, and leaves the stream to its fate. */
void stream_abandon(struct stream *stream);

/* Context: any thread of ours, for the rest. All but the last wait for the stream's thread. */

/* The stream must be open. On failure the subscription is not over, but gets nothing. */
int stream_subscribe(struct stream *stream, struct subscription *subscription, struct error *error);
/* Does nothing if it is over. The subscriber closes its cursors. */
void stream_unsubscribe(struct subscription *subscription);
/* Has the JVM collect its garbage, if the subscription wants that. Its end does so too. */
void stream_collect(struct subscription *subscription);
/* Makes a checkpoint, unless it is over: its cursors can then read all that was sampled until now.
 */
void stream_flush(struct subscription *subscription);

struct stream_status stream_status(struct stream *stream);
