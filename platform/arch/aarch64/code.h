/* code.h - recognises short runs of generated code. Context: signal. */
#pragma once

#include "platform/arch/aarch64/decode.h"
#include "platform/arch/guard.h"

enum {
	EMULATE_REGISTERS = A64_REGISTERS,
	EMULATE_SP = A64_SP,
	EMULATE_FP = A64_FP,
	/* A stub may save every register. */
	EMULATE_STORES = 36,
	/* The most instructions from where a thaw has rebuilt the stack to its end. */
	CODE_THAW_EXIT_STEPS = 5,
	/* From where the safepoint handler sets the anchor to where its return address is filled
	 * in. */
	CODE_STEPS_AFTER_ANCHOR = 3,
};

/* Zero, which is no instruction, if it cannot be read. */
static inline uint32_t code_at(struct guard *guard, uintptr_t pc)
{
	return (uint32_t)(guard_read(guard, pc & ~(uintptr_t)7).value >> 8 * (pc & 4));
}

/* Where the call or jump at `pc` goes, if it or the instructions just before it say. Else zero. */
uintptr_t code_target(struct guard *guard, uintptr_t pc);

/* True if a call instruction ends at the address. `*target` is zero unless the code gives it. */
bool code_follows_call(struct guard *guard, uintptr_t address, uintptr_t *target);

static inline bool code_follows_direct_call(struct guard *guard, uintptr_t pc, uintptr_t *target)
{
	return code_follows_call(guard, pc, target) && *target;
}

static inline bool code_calls_away(struct guard *guard, uintptr_t pc)
{
	return a64_branch_of(code_at(guard, pc)).kind == FLOW_CALL;
}

/* Also for a trampoline. These follow a method's body, and run in the callee's stead. */
bool code_is_static_call_stub(struct guard *guard, uintptr_t pc);

/* The offset of the field of the VM's thread from which the code starts by loading its stack
 * pointer, or -1. */
int code_loads_sp_from_thread(const void *code);
