/* tracking.h - keeps the thread table, and the threads' timers, in step with the process.
 *
 * A thread that does not announce itself is found by polling. Nothing quicker is harmless: the
 * signal of a process-wide timer or an inherited perf event can land on a sleeping thread.
 * Context: thread, one at a time, not holding threads_lock. */
#pragma once

#include <stdint.h>

/* Lists the threads at once, and arms those that have no timer. */
void tracking_start(void);

/* Adds to the process's CPU time, from which the next poll subtracts what was sampled. */
void tracking_add_cpu_time(uint64_t cpu_ns);

uint64_t tracking_take_unsampled_ns(void);

void tracking_forked(void);

/* Returns how soon it wants the next call. */
uint64_t tracking_poll(void);
