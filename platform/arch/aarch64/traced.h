/* traced.h - the kernel's user_pt_regs. */
#pragma once

#include <linux/audit.h>

#define TRACED_SYSCALL "\x01\x00\x00\xd4"
/* The first of these that the kernel has holds all vector and floating-point state. */
#define TRACED_VECTOR_SETS 0x405 /* NT_ARM_SVE */, NT_FPREGSET
#define TRACED_AUDIT_ARCH 0xc00000b7 /* AUDIT_ARCH_AARCH64 */
#define TRACED_OLD_WAITS
#define TRACED_OLD_CALLS(X)

enum {
	TRACED_WORDS = SAVED_REGISTERS,
	TRACED_PC = SAVED_PC,
	TRACED_SP = SAVED_SP,
	TRACED_RESULT = A64_X0,
	TRACED_RED_ZONE = 0,
	TRACED_KEEPS_ARGUMENTS = false, /* of a call that has ended */
};
