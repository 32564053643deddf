/* load.h - a load that survives its own fault. Context: signal. */
#pragma once

#include "platform/arch/aarch64/registers.h"

#include <stdbool.h>

/* ldtr x16, [x16]. Outside the kernel it is a plain load, which no compiler emits. */
#define GUARDED_LOAD_INSTRUCTION UINT32_C(0xf8400a10)

struct guard_word {
	uintptr_t value; /* zero if it failed */
	bool failed;
};

/* Inlined, because a Java walk makes hundreds. */
static inline struct guard_word guard_try(uintptr_t address)
{
	register uintptr_t value __asm__("x16") = address;
	register uintptr_t failed __asm__("x17") = false;

	__asm__ volatile("ldtr x16, [x16]" : "+r"(value), "+r"(failed));
	return (struct guard_word){ value, failed };
}

/* Has a guard_try that faulted go on as one that failed. */
static inline void guard_fail_try(ucontext_t *context)
{
	context->uc_mcontext.pc += sizeof(GUARDED_LOAD_INSTRUCTION);
	context->uc_mcontext.regs[A64_X16] = 0;
	context->uc_mcontext.regs[A64_X17] = true;
}
