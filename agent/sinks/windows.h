/* windows.h - the sink of every continuous recording. Each second it passes a slice to the recent
 * past and, with `dir`, to the store. */
#pragma once

#include "agent/sinks/sink.h"

extern const struct sink_kind windows_sink;
