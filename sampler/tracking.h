/* tracking.h - keeps the thread table, and the threads' timers, in step with the process.
 *
 * A thread that does not announce itself is found by polling. Nothing quicker is harmless: the
 * signal of a process-wide timer or an inherited perf event can land on a sleeping thread.
 * Context: thread, one at a time, not holding threads_lock. */
#pragma once

#include <stdint.h>

/* Lists the threads at once, and arms those that have no timer. */
void tracking_start(void);

/* Takes the CPU time unsampled since any fixed moment. Returns how soon it wants the next call. */
uint64_t tracking_poll(int64_t unsampled_ns);
