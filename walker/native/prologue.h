/* prologue.h - works out the registers that the kernel does not tell of a sleeper, from how
 * functions begin.
 * Context: signal. */
#pragma once

#include "walker/native.h"

/* `frame` has made a call from the function that starts at `function`. Zero unless the function's
 * frame has a fixed size, and a return address lies where that says. */
uintptr_t prologue_find_fp(struct guard *guard, uintptr_t function, const struct frame *frame);

/* For a function that has its return address in a register. Zero unless a return address on the
 * stack names a function that calls this one, and lies where that function keeps its own. */
uintptr_t prologue_find_return(struct guard *guard, uintptr_t function, uintptr_t callers_sp);
