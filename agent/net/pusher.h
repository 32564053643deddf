/* pusher.h - sends a sink's samples to a server in batches, through outages and refusals.
 * Context: the sink's thread. */
#pragma once

#include "agent/net/post.h"
#include "agent/sinks/sink.h"

enum push_outcome {
	PUSH_ACCEPTED,
	PUSH_FAILED,  /* the same request may succeed later */
	PUSH_REFUSED, /* it never will */
};

struct push_protocol {
	const char *failure; /* begins a message */
	/* Adds request bodies, and may change the profile. False when out of memory. */
	bool (*encode)(struct sink *sink, struct profile *profile, enum event event,
		       struct chunk_queue *requests);
	enum push_outcome (*send)(struct sink *sink, struct post_client *client,
				  const struct chunk *body, struct post_result *result);
};

/* For a sink's `run`. */
void pusher_run(struct sink *sink, const struct push_protocol *protocol,
		struct push_counters *counters);
