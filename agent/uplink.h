/* uplink.h - sends slices to the `sigwalk record` that launched this program. Context: thread.
 *
 * No handler runs when a process calls exec or _exit, or dies of a signal, so only what has already
 * left it is safe. Each slice has a connection of its own: the host has no descriptor to lose. */
#pragma once

#include "control/bundle.h"

/* `collector` is the option's value, and `text` that of the batch. Zero means that it was taken. */
int uplink_send(const char *collector, const struct bundle *slices, const char *text,
		struct error *error);

/* How long a process that has run for `age_ns` may hold on to its samples. */
uint64_t uplink_period(uint64_t age_ns);
