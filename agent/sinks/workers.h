/* workers.h - a sink's life on its thread. A sink is dormant until it has one.
 * Context: our own table. */
#pragma once

#include "agent/sinks/sink.h"

/* Gives the recording a dormant sink. An exit waits for it, and it holds a reference. */
void workers_add(struct recording *recording, enum sink_place place);

/* Starts its thread, which opens it, and runs it once the recording is decided. Returns 0 or
 * -errno.
 */
int workers_wake(struct sink *sink, struct error *error);
/* The same, and waits until it has opened, or is known to be worth trying again. */
int workers_open(struct sink *sink, struct error *error);

/* These two end a dormant sink, once the subscription is over or has failed. The second runs it
 * first, on the caller's thread if need be. */
void workers_dismiss(struct sink *sink);
void workers_run_last(struct sink *sink);
