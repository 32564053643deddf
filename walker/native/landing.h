/* landing.h - steps out of libgcc's unwinder while it lands an exception.
 *
 * To land, _Unwind_RaiseException and its kin overwrite their own saved registers and return
 * address with those of the frame that catches. From then on their rows lead astray. */
#pragma once

#include "walker/native.h"

/* Context: signal. `caller` is where the row of such a function led from `frame`. Mends it if its
 * return address is already overwritten, and then returns true: its saved registers are lost. */
bool landing_correct(struct native_cursor *cursor, const struct frame *frame, struct frame *caller);

bool landing_skip_lost_frames(struct native_cursor *cursor, struct frame *frame);

/* Context: signal. If a later frame is found through a frame pointer that cannot be its own, that
 * was overwritten: changes `frame` to the one that catches, and returns true. */
static inline bool landing_has_overtaken(struct native_cursor *cursor, struct frame *frame,
					 uint32_t cfa_register)
{
	return cursor->landing_sp && cfa_register == DWARF_FP &&
	       landing_skip_lost_frames(cursor, frame);
}
