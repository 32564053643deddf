/* stale_scope.h - mends the commonest of C2's false positions (scopes.c), for a walk that has no
 * consumer to work them out from the control flow. Context: signal. */
#pragma once

#include "walker/hotspot/nmethod.h"

/* The PcDesc's scope or, if that is the stale one, the innermost frame that the code on both
 * sides of it is in. Zero if their scopes are not sound. */
uint32_t stale_scope_correct(struct guard *guard, uintptr_t nmethod, const struct pc_descs *descs,
			     struct pc_desc desc);
