/* stale_scope.h - sees through a flaw in what C2 says of its code. Context: signal.
 *
 * When C2 inlines a call late (boxing, string concatenation, method handles), it leaves that call
 * as the position of every node that it makes from then on. Spills and epilogues all over the
 * method then claim to be that call, and so do calls to intrinsics, whose own position is replaced
 * by that of the empty node behind them. The true position is gone, but its neighbours' are not. */
#pragma once

#include "walker/hotspot/blob.h"

/* The description's scope or, if that is the stale one, the innermost frame that the code on both
 * sides of it is in. Zero if their scopes are not sound. */
uint32_t stale_scope_correct(struct guard *guard, uintptr_t blob, const struct blob_descs *descs,
			     struct blob_desc desc);
