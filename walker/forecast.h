/* forecast.h - starts the cache misses of a walk side by side. Context: signal, holding a claim.
 *
 * A handler runs with cold caches, and a step reads several lines to check one frame, so a walk
 * would wait for every miss in turn. The forecast runs ahead unchecked and asks for them. It is
 * only a hint: no frame is ever taken from it. */
#pragma once

#include "walker/state.h"

/* Before the first step: for the map cache's entries, which lead from each frame to the next. */
void forecast_start(struct walk *walk);

/* For the Java frames from the walk's current one on. Returns the address that it got to, or zero.
 */
uintptr_t forecast_frames(struct walk *walk);

/* For the methods of a call site that the map cache lacks. */
void forecast_scopes(struct guard *guard, uintptr_t nmethod, uint32_t offset);
