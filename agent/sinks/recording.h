/* recording.h - a subscription to the stream, with its sinks. Context: our own table.
 *
 * Its sinks' threads end it, so a host thread that exits does no more than wait: that thread may
 * have a small stack, or be in a signal handler that interrupted malloc. */
#pragma once

#include "agent/sinks/sink.h"

/* `options` are finished. `*busy` counts its sinks until they are done. The caller has the first
 * reference. NULL when out of memory. */
struct recording *recording_new(const struct options *options, atomic_uint *busy);
/* The same, to go on where one that was cut short left off. That one must stay until this has
 * started. */
struct recording *recording_new_resumed(struct recording *earlier);
void recording_release(struct recording *recording);

/* With no `out` and nothing continuous, the samples wait in memory. */
int recording_start(struct recording *recording, struct stream *stream, struct error *error);

/* Whether this is a failure of the environment, which must not keep an always-on host from running.
 */
bool recording_outlasts(const struct options *options, int err);

static inline bool recording_is_running(const struct recording *recording)
{
	return !recording->subscription.is_over;
}

/* True once it has ended, and all that it sampled has gone where it should. */
bool recording_is_spent(const struct recording *recording);
/* Frees the samples of one whose sinks are done. */
void recording_forget(struct recording *recording);

/* Whether recording_dump has what is asked for. */
bool recording_keeps(const struct recording *recording, uint64_t last_ns);
/* The recording so far, or with a `last_ns` the recent past. */
int recording_dump(struct recording *recording, uint64_t last_ns, struct bundle *bundle,
		   struct error *error);

/* Ends it, if it runs, and waits for its sinks. Fails if its files could not be written. `*files`
 * names those that were, for people to read. */
int recording_stop(struct recording *recording, const char **files, struct error *error);
