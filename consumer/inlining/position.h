/* position.h - which inlined methods an instruction of a compiled method runs in.
 *
 * The compilers describe only some instructions, and C2 describes some falsely. The next
 * PcDesc in the code may be from a branch that never ran. So an instruction takes one only
 * from its own straight run of code, and otherwise from the landmarks around it in the control
 * flow. Context: the consumer. */
#pragma once

#include "consumer/inlining/routine.h"

struct position {
	uint32_t scope;		    /* zero: the compiled method itself */
	bool is_partial;	    /* it may be in further inlined methods, which cannot be told */
	struct routine_calls calls; /* frames below the scope, if it has a count */
};

/* `address` is that of the instruction or, if `is_in_call`, of a call's last byte. The VM may have
 * freed the method, so check afterwards that it has not. `workspace` starts zeroed. `order` is what
 * an earlier call for the same code left in its scopes, if any. */
struct position position_find(struct landmarks *workspace, struct guard *guard, uintptr_t nmethod,
			      uintptr_t address, bool is_in_call, enum scopes_order order);
