/* spans_queued.h - the time that a span's task waited for a thread, as wall samples.
 * Context: thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

bool spans_queued_is_wanted(void);
/* The caller has just entered the task's spans. `since_ns` is of CLOCK_MONOTONIC, and `thread` as
 * for spans_begin. */
void spans_queued_record(uint64_t thread, uint64_t since_ns);
