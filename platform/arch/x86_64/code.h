/* code.h - recognises short runs of HotSpot's generated code. Context: signal. */
#pragma once

#include "platform/arch/guard.h"
#include "platform/arch/x86_64/decode.h"

#include <string.h>

enum {
	EMULATE_REGISTERS = X86_REGISTERS,
	EMULATE_SP = X86_RSP,
	EMULATE_FP = X86_RBP,
	EMULATE_STORES = 24,
	/* The most instructions from where a thaw has rebuilt the stack to its end. */
	CODE_THAW_EXIT_STEPS = 4,
	/* From where the safepoint handler sets the anchor to where its return address is filled
	 * in. */
	CODE_STEPS_AFTER_ANCHOR = 2,
};

/* True if a call instruction ends at the address. `*target` is zero unless the code gives it. */
bool code_follows_call(struct guard *guard, uintptr_t address, uintptr_t *target);

static inline bool code_follows_direct_call(struct guard *guard, uintptr_t pc, uintptr_t *target)
{
	return (uint8_t)guard_read(guard, pc - 5).value == 0xe8 &&
	       code_follows_call(guard, pc, target);
}

/* A direct call, other than one that only pushes its own end. */
static inline bool code_calls_away(struct guard *guard, uintptr_t pc)
{
	uintptr_t bytes = guard_read(guard, pc).value;

	return (uint8_t)bytes == 0xe8 && (uint32_t)(bytes >> 8) != 0;
}

/* mov rbx, method; jmp adapter. These follow a method's body, and run in the callee's stead. */
static inline bool code_is_static_call_stub(struct guard *guard, uintptr_t pc)
{
	if ((uint8_t)guard_read(guard, pc).value == 0xe9)
		pc -= 10;
	return (uint16_t)guard_read(guard, pc).value == 0xbb48 &&
	       (uint8_t)guard_read(guard, pc + 10).value == 0xe9;
}

/* The offset of the field of the VM's thread from which the code starts by loading its stack
 * pointer (mov rsp, [r15 + offset]), or -1. */
static inline int code_loads_sp_from_thread(const void *code)
{
	int offset = -1;

	if (memcmp(code, "\x49\x8b\xa7", 3) == 0)
		memcpy(&offset, (const char *)code + 3, sizeof(offset));
	return offset;
}
