/* registers.h - how a signal's context holds the registers. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <ucontext.h>

typedef greg_t saved_register;

enum {
	CONTEXT_REGISTERS_AT = offsetof(ucontext_t, uc_mcontext.gregs),
	/* From the sp of the code that a handler returns to. */
	SIGNAL_CONTEXT_AT = 0,
	SAVED_REGISTERS = NGREG,
	SAVED_PC = REG_RIP,
	SAVED_SP = REG_RSP,
	SAVED_FP = REG_RBP,
	SAVED_BCP = REG_R13, /* of HotSpot's interpreter */
};

/* A return address as it was before it was signed. */
static inline uintptr_t arch_code_address(uintptr_t saved)
{
	return saved;
}
