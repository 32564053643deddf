/* interrupted.h - what a signal's context tells of what the thread was doing.
 * Context: signal. */
#pragma once

#include "platform/arch/aarch64/registers.h"

#include <asm/perf_regs.h>
#include <stdbool.h>

/* Whether they lie as the kernel puts them. */
static inline bool interrupted_is_signal_frame(const siginfo_t *info, const ucontext_t *context)
{
	return info && (uintptr_t)context - (uintptr_t)info == SIGNAL_CONTEXT_AT;
}

/* On its way back from a system call, or about to repeat one. A page fault leaves no sign. */
bool interrupted_in_kernel(const ucontext_t *context);

/* What perf is to record of the user's side of a kernel stack. It writes them in this order. */
#define INTERRUPTED_PERF_REGISTERS                                                                 \
	(1 << PERF_REG_ARM64_X1 | UINT64_C(1) << PERF_REG_ARM64_SP |                               \
	 UINT64_C(1) << PERF_REG_ARM64_PC)
enum {
	INTERRUPTED_PERF_WORDS = 3
};

/* Whether those were recorded in the call that the thread is coming back from. Its result has
 * replaced its first argument, so this goes by the second. */
static inline bool interrupted_same_entry(const ucontext_t *context,
					  const uint64_t recorded[INTERRUPTED_PERF_WORDS])
{
	return recorded[2] == context->uc_mcontext.pc && recorded[1] == context->uc_mcontext.sp &&
	       recorded[0] == context->uc_mcontext.regs[1];
}

/* All that a walk needs, in perf's order. */
#define INTERRUPTED_ALL_PERF_REGISTERS ((UINT64_C(1) << INTERRUPTED_ALL_PERF_WORDS) - 1)
enum {
	INTERRUPTED_ALL_PERF_WORDS = PERF_REG_ARM64_PC + 1
};

static inline void interrupted_from_perf(const uint64_t *recorded, saved_register *registers)
{
	for (size_t i = 0; i < INTERRUPTED_ALL_PERF_WORDS; i++)
		registers[i] = recorded[i];
}
