/* session.h - everything that one set of options asked for, from its start to its files.
 *
 * A thread of its own ends it, so that a host thread which exits does no more than wait: that
 * thread may have a small stack, or be in a signal handler that interrupted malloc.
 * Context: any thread, one at a time. */
#pragma once

#include "agent/continuous.h"
#include "control/bundle.h"

struct session;

/* `options` are finished. With no `out` and nothing continuous, the samples wait in memory. */
int session_start(const struct options *options, struct session **session, struct error *error);

const struct options *session_options(const struct session *session);
bool session_is_running(const struct session *session);
/* True once it has ended and has nothing left to hand over. */
bool session_is_spent(const struct session *session);

/* The recording so far, or with a `last_ns` the recent past. -ENOENT, and no sentence, if this
 * session keeps no such thing. */
int session_dump(struct session *session, uint64_t last_ns, struct bundle *bundle,
		 struct error *error);

/* Sends the newest samples to `sigwalk record`, if that is where they go. */
void session_flush(struct session *session);

/* False unless it is continuous and running. */
bool session_status(struct session *session, struct continuous_status *status);

struct session_result {
	struct bundle bundle; /* for the caller to clear */
	char files[1024];     /* those that the session wrote, for people to read */
};

/* Ends and frees it. Fails if its files could not be written, and still fills `result`. */
int session_stop(struct session *session, struct session_result *result, struct error *error);

/* Ends it, waiting until a CLOCK_MONOTONIC deadline at most. Allocates and frees nothing. */
void session_exit(struct session *session, uint64_t deadline_ns);

/* In the child of a fork: closes inherited descriptors, and writes and frees nothing. */
void session_abandon(struct session *session);
