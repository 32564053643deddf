/* bytecodes.h - the calls in a method's bytecodes, as the VM has rewritten and resolved them.
 * Context: thread. */
#pragma once

#include "platform/arch/guard.h"

struct invoke {
	int bci;
	uintptr_t callee; /* zero if that depends on the receiver, or is not resolved yet */
};

/* Finds the first call from `*bci` on, which must be the start of a bytecode, and moves that past
 * it. False if there is none. */
bool bytecodes_next_invoke(struct guard *guard, uintptr_t method, int *bci, struct invoke *invoke);

/* Whether a compiler may put code of its own in the place of a call of it. */
bool bytecodes_is_intrinsic(struct guard *guard, uintptr_t method);
