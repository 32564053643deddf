/* marking.h - loads sigwalk.jar into a running JVM, for the options span and spans. */
#pragma once

#include "control/options/options.h"
#include "platform/os/process.h"

/* Before anything is begun: fails if the jar cannot be taken to that process. */
int marking_check(struct process *process, struct error *error);
/* Once the library is there, so that the jar need not unpack its own. */
int marking_begin(struct process *process, const struct options *options, struct error *error);
