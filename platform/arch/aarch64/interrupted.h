/* interrupted.h - what a signal's context tells of what the thread was doing.
 * Context: signal. */
#pragma once

#include "platform/arch/aarch64/registers.h"

#include <asm/perf_regs.h>
#include <stdbool.h>
#include <string.h>
#include <sys/syscall.h>

/* As far as the registers go. */
#define KERNEL_CONTEXT_SIZE (CONTEXT_REGISTERS_AT + SAVED_REGISTERS * sizeof(saved_register))

/* Whether they lie as the kernel puts them. */
static inline bool interrupted_is_signal_frame(const siginfo_t *info, const ucontext_t *context)
{
	return info && (uintptr_t)context - (uintptr_t)info == SIGNAL_CONTEXT_AT;
}

/* On its way back from a system call, or about to repeat one. A page fault leaves no sign. */
bool interrupted_in_kernel(const ucontext_t *context);

/* On its way back from an rt_sigprocmask that may have let signals in. */
static inline bool interrupted_sets_mask(const ucontext_t *context)
{
	const saved_register *registers = context->uc_mcontext.regs;

	return registers[A64_SCRATCH] == SYS_rt_sigprocmask && registers[0] == 0 && registers[1] &&
	       interrupted_in_kernel(context);
}

/* Where another signal's context is, if the registers are those that the kernel gives a handler:
 * a signal's number, and a frame record that lies above that context. Otherwise zero. */
static inline uintptr_t interrupted_context_beneath(const ucontext_t *context)
{
	const uintptr_t most_state = 256 << 10; /* the kernel's SIGFRAME_MAXSZ */
	uintptr_t older = context->uc_mcontext.sp + SIGNAL_CONTEXT_AT;
	bool is_at_entry =
		context->uc_mcontext.regs[0] - 1 < NSIG - 1 &&
		context->uc_mcontext.regs[A64_FP] - older - sizeof(*context) < most_state;

	return is_at_entry ? older : 0;
}

/* Whether the registers that the kernel leaves alone for a handler are still those of `older`. */
static inline bool interrupted_has_not_begun(const ucontext_t *context, const ucontext_t *older)
{
	const size_t first = 3;

	return memcmp(&context->uc_mcontext.regs[first], &older->uc_mcontext.regs[first],
		      (A64_FP - first) * sizeof(saved_register)) == 0;
}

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
