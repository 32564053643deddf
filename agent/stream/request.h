/* request.h - what another thread asks of the stream's. It lives on the asker's stack. */
#pragma once

#include "agent/stream/stream.h"
#include "platform/os/waiting.h"

struct stream_request {
	enum {
		STREAM_SUBSCRIBE,
		STREAM_UNSUBSCRIBE,
		STREAM_TAKE,
		STREAM_COLLECT,
	} kind;
	struct subscription *subscription;
	struct queue *queue;
	struct error *error;

	int err;
	struct bundle taken;
	struct stream_request *next;
	struct semaphore done;
};

static inline struct bundle queue_empty(struct queue *queue)
{
	struct bundle slices = queue->slices;

	queue->slices = (struct bundle){ 0 };
	return slices;
}
