/* stream.h - the one stream of timed samples, which any number of subscriptions share.
 *
 * The sampler runs every event that some subscription wants, at the shortest interval wanted. The
 * consumer's thread cuts the stream into slices and adds each to every queue that wants its event.
 * Beginning and ending both cut, so a subscription gets exactly its own time. Nobody else touches
 * that thread's state: the others leave requests, so no lock is shared with it. */
#pragma once

#include "consumer/consumer.h"

enum {
	SUBSCRIPTION_QUEUES = 6
};

/* Slices wait here, added up, until a sink takes them. Its profiles have a limit, so for a sink
 * that falls behind times coarsen, and then new stacks count under [truncated]. */
struct queue {
	_Atomic unsigned events; /* EVENT_BITs; its sink may clear them */
	struct bundle slices;
	bool has_failed;
};

struct subscription {
	/* The subscriber sets these. */
	struct sampling wants;
	uint64_t duration_ns; /* zero: until it is ended */
	struct queue queues[SUBSCRIPTION_QUEUES];

	atomic_uint is_over; /* a flag to wait for; the queues then have all their samples */
	bool time_is_up, was_cut_short; /* the second by stream_close */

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
/* Does nothing if it is over. What is in the queues is the subscriber's to free. */
void stream_unsubscribe(struct subscription *subscription);
/* Has the JVM collect its garbage, if the subscription wants that. Its end does so too. */
void stream_collect(struct subscription *subscription);
/* Hands over all that was sampled for a queue until now. One thread at a time for each queue. */
struct bundle stream_take(struct subscription *subscription, struct queue *queue);

struct stream_status stream_status(struct stream *stream);
