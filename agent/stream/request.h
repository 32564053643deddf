/* request.h - what another thread asks of the stream's. It lives on the asker's stack. */
#pragma once

#include "agent/stream/stream.h"
#include "platform/os/waiting.h"

struct stream_request {
	enum {
		STREAM_SUBSCRIBE,
		STREAM_UNSUBSCRIBE,
		STREAM_FLUSH,
		STREAM_DELIVER,
		STREAM_COLLECT,
	} kind;
	struct subscription *subscription;
	struct error *error;

	int err;
	struct stream_request *next;
	struct semaphore done;
};
