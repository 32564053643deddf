/* prologue.h - works out a frame pointer that nobody saved, from how its function begins.
 * Context: signal. */
#pragma once

#include "walker/native.h"

/* `frame` has made a call from the function that starts at `function`. Zero unless the function's
 * frame has a fixed size, and a return address lies where that says. */
uintptr_t prologue_find_fp(struct guard *guard, uintptr_t function, const struct frame *frame);
