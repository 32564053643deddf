/* landing.h - steps out of libgcc's unwinder while it lands an exception.
 *
 * To land, _Unwind_RaiseException and its kin overwrite their own saved registers and return
 * address with those of the frame that catches. From then on their rows lead astray. */
#pragma once

#include "walker/native.h"

/* Context: signal. `caller` is where the row of such a function led from `frame`. If the landing
 * has begun, changes it to the frame that catches, and returns true. */
bool landing_correct(struct guard *guard, const struct frame *frame, struct frame *caller);
