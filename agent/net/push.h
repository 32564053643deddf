/* push.h - the sink that sends profiles to Pyroscope, and rides out its outages. */
#pragma once

#include "agent/sinks/sink.h"

extern const struct sink_kind push_sink, otlp_sink;
