/* forecast.h - starts the cache misses of a walk side by side. Context: signal, holding a claim.
 *
 * A handler runs with cold caches, and a step reads several lines to check one frame, so a walk
 * would wait for every miss in turn. Finding the next frame takes only one, so the forecast runs
 * ahead unchecked and asks for the rest. It is only a hint: no frame is ever taken from it. */
#pragma once

#include "walker/state.h"

/* For the Java frames from the walk's current one on. Returns the address that it got to, or zero.
 */
uintptr_t forecast_frames(struct walk *walk);
