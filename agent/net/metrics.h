/* metrics.h - the profiler's own cost and losses, in Prometheus's text format. */
#pragma once

#include "agent/sinks/sink.h"

#define METRICS_TYPE "text/plain; version=0.0.4; charset=utf-8"

struct metrics {
	char text[8192];
};

/* Context: thread. */
void metrics_format(struct metrics *metrics, const struct recording *recording);
