/* registers.h - how a signal's context holds the registers. */
#pragma once

#include <signal.h>
#include <stddef.h>
#include <stdint.h>
#include <ucontext.h>

typedef unsigned long long saved_register;

/* As instructions, DWARF and a context number them. Some are named for their use in HotSpot. */
enum a64_register {
	A64_X0,
	A64_EXCEPTION_PC = 3,
	A64_SCRATCH = 8,
	A64_DISPATCH_TARGET = 9,
	A64_METHOD = 12,
	A64_X16 = 16,
	A64_X17 = 17,
	A64_X19 = 19,
	A64_BCP = 22,
	A64_X23 = 23,
	A64_THREAD = 28,
	A64_FP = 29,
	A64_LR = 30,
	A64_SP = 31, /* or zero, to most instructions */
	A64_REGISTERS,
};

enum {
	CONTEXT_REGISTERS_AT = offsetof(ucontext_t, uc_mcontext.regs),
	/* From the sp of the code that a handler returns to. */
	SIGNAL_CONTEXT_AT = sizeof(siginfo_t),
	SAVED_REGISTERS = 34,
	SAVED_PC = 32,
	SAVED_SP = A64_SP,
	SAVED_FP = A64_FP,
	SAVED_BCP = A64_BCP, /* of HotSpot's interpreter */
};

/* A return address as it was before it was signed. Which bits that takes depends on the kernel, so
 * this asks the processor. It is xpaclri, which older ones pass over. */
static inline uintptr_t arch_code_address(uintptr_t saved)
{
	register uintptr_t link __asm__("x30") = saved;

	__asm__("hint #7" : "+r"(link));
	return link;
}
