/* landing.h - steps out of libgcc's unwinder while it lands an exception.
 *
 * To land, _Unwind_RaiseException and its kin overwrite their own saved registers and return
 * address with those of the frame that catches. From then on their rows lead astray. */
#pragma once

#include "walker/native.h"

/* Context: signal. `caller` is where the row of such a function led from `frame`. If its return
 * address is already overwritten, changes `caller` to the frame that catches, and returns true. */
bool landing_correct(struct native_cursor *cursor, const struct frame *frame, struct frame *caller);

/* Context: signal. For a later frame that is found through rbp. If rbp cannot be that frame's, it
 * was overwritten: changes `frame` to the one that catches, and returns true. */
bool landing_skip_lost_frames(struct native_cursor *cursor, struct frame *frame);
