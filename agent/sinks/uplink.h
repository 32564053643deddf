/* uplink.h - the sink that sends rows to the `sigwalk record` that launched this program.
 *
 * No handler runs when a process calls exec or _exit, or dies of a signal, so only what has already
 * left it is safe. It never waits for an answer, so a `record` that is stopped delays nobody. */
#pragma once

#include "agent/sinks/sink.h"

extern const struct sink_kind uplink_sink;

/* Context: any thread of ours, for the rest. The recording need not have this sink. */

/* Sends the newest samples now. */
void uplink_flush(struct sink *sink);

/* Waits for its end. True if `sigwalk record` has every sample, and so writes the files. */
bool uplink_has_delivered(struct sink *sink);

/* How long rows wait before they are sent. A young recording holds on to them for less. */
uint64_t uplink_pause(const struct subscription *subscription);

/* For log_to_collector. `collector` is the option's value. */
void uplink_log(const char *collector, const char *text);
