/* windows.h - the sink for `dir`. One cursor adds up each window, and another appends the same rows
 * to its journal as they come. */
#pragma once

#include "agent/sinks/sink.h"

extern const struct sink_kind windows_sink;
