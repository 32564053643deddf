/* listen.h - the sink that serves profiles over HTTP. */
#pragma once

#include "agent/sinks/sink.h"

extern const struct sink_kind listen_sink;
