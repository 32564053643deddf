/* tracking.h - keeps the thread table, and the threads' timers, in step with the process.
 *
 * Most threads announce themselves, and the rest are found by polling. Nothing quicker is harmless:
 * the signal of a process-wide timer or an inherited perf event can land on a sleeping thread.
 * Context: the consumer, not holding the table's lock. */
#pragma once

#include "sampler/sampler.h"

/* Lists the threads at once, and arms those that have no timer. */
void tracking_start(struct sampler *sampler);

/* Returns how soon it wants the next call. */
uint64_t tracking_poll(struct sampler *sampler);

/* Leaves `margin_ns` for later. */
uint64_t tracking_take_unsampled_ns(struct sampler *sampler, uint64_t margin_ns);
