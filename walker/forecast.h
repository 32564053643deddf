/* forecast.h - starts the cache misses of a walk side by side. Context: signal, holding a claim.
 *
 * A handler runs with cold caches, and a walk learns of each frame only from the one before, so it
 * would wait for every miss in turn. But the stack shows at a glance which words may be return
 * addresses. Some are stale, so this is only a hint: no frame is ever taken from it. */
#pragma once

#include "walker/state.h"

/* For the Java frames from the walk's current one on. Returns the address that it got to. */
uintptr_t forecast_frames(const struct walk *walk);
