/* preload.h - starts profiling before main, when the library is preloaded or linked in.
 * Context: the first thread. */
#pragma once

#include "platform/base/error.h"

#include <stdbool.h>

/* True if SIGWALK_OPTIONS has a recording of its own in this process. */
bool preload_is_active(void);

/* The events that it has, or allows. */
unsigned preload_events(void);

/* A Java launcher's recording waits for its JVM: call this once that is known. */
int preload_resume(struct error *error);
/* The same, for a caller that cannot fail: a mistake ends the launch, as the JVM would. */
void preload_on_jvm(void);
