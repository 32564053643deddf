/* pause_events.h - a JVM's pauses as the JDK's own events. Context: thread. */
#pragma once

#include "formats/jfr/wire.h"
#include "pprof/pauses.h"

/* A tick is a nanosecond from `start_ns`. An error stays in the writer. */
void jfr_put_pauses(const struct pauses *pauses, int64_t start_ns, struct writer *out);
