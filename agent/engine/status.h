/* status.h - the answer to `sigwalk status`. Context: any thread of ours. */
#pragma once

#include "agent/engine/engine.h"

/* Lines of "name value". Each recording has one line: "recording ID STATE EVENTS OUTPUTS". */
void status_print(struct engine *engine, struct writer *out);
