/* windows.h - the sink for `dir`. One cursor adds up each window, and another appends the same rows
 * to its journal as they come. */
#pragma once

#include "agent/sinks/sink.h"

extern const struct sink_kind windows_sink;

/* Waits until the journals hold all that the log has shared so far. Context: any thread of ours. */
void windows_await_journals(struct sink *sink, uint64_t timeout_ns);
