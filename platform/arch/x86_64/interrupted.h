/* interrupted.h - what a signal's context tells of what the thread was doing.
 * Context: signal. */
#pragma once

#include "platform/arch/x86_64/layout.h"

#include <asm/perf_regs.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <ucontext.h>

enum {
	SYSCALL_INSTRUCTION_SIZE = 2,
	RESUME_FLAG = 1 << 16,
};

/* The kernel's context ends after one word of the signal mask. */
#define KERNEL_CONTEXT_SIZE (offsetof(ucontext_t, uc_sigmask) + sizeof(uint64_t))

/* Whether they lie as the kernel puts them. */
static inline bool interrupted_is_signal_frame(const siginfo_t *info, const ucontext_t *context)
{
	return context && (uintptr_t)info - (uintptr_t)context == KERNEL_CONTEXT_SIZE;
}

/* Where another signal's context is, if the registers are those that the kernel gives a handler.
 * Otherwise zero. */
static inline uintptr_t interrupted_context_beneath(const ucontext_t *context)
{
	const greg_t *registers = context->uc_mcontext.gregs;
	bool is_at_entry = registers[REG_RDX] == registers[REG_RSP] + ARCH_CALL_PUSHES &&
			   registers[REG_RSI] == registers[REG_RDX] + (greg_t)KERNEL_CONTEXT_SIZE &&
			   registers[REG_RAX] == 0;

	return is_at_entry ? (uintptr_t)registers[REG_RDX] : 0;
}

/* Whether the registers that the kernel leaves alone for a handler are still those of `older`. */
static inline bool interrupted_has_not_begun(const ucontext_t *context, const ucontext_t *older)
{
	const greg_t *now = context->uc_mcontext.gregs, *before = older->uc_mcontext.gregs;

	return memcmp(&now[REG_R8], &before[REG_R8], 8 * sizeof(*now)) == 0 &&
	       now[REG_RCX] == before[REG_RCX] && now[REG_RBX] == before[REG_RBX];
}

/* The syscall instruction leaves its return address in rcx and the flags in r11. */
static inline bool interrupted_near_syscall(const ucontext_t *context, int bytes_back)
{
	const greg_t *registers = context->uc_mcontext.gregs;

	return registers[REG_RCX] - bytes_back == registers[REG_RIP] &&
	       registers[REG_R11] == registers[REG_EFL];
}

static inline bool interrupted_syscall_returns(const ucontext_t *context)
{
	return interrupted_near_syscall(context, 0);
}

/* On its way back from an rt_sigprocmask that may have let signals in. The call's number is gone
 * by then, so this goes by its arguments. */
static inline bool interrupted_sets_mask(const ucontext_t *context)
{
	const greg_t *registers = context->uc_mcontext.gregs;

	return interrupted_syscall_returns(context) && registers[REG_R10] == sizeof(uint64_t) &&
	       registers[REG_RAX] == 0 && registers[REG_RSI] >= ARCH_PAGE &&
	       ((int)registers[REG_RDI] == SIG_UNBLOCK || (int)registers[REG_RDI] == SIG_SETMASK);
}

/* It was asleep, and the kernel will repeat the call. */
static inline bool interrupted_syscall_restarts(const ucontext_t *context)
{
	return interrupted_near_syscall(context, SYSCALL_INSTRUCTION_SIZE);
}

/* On its way back from a system call or a page fault, which sets the resume flag. */
static inline bool interrupted_in_kernel(const ucontext_t *context)
{
	return interrupted_syscall_returns(context) || interrupted_syscall_restarts(context) ||
	       context->uc_mcontext.gregs[REG_EFL] & RESUME_FLAG;
}

/* What perf is to record of the user's side of a kernel stack. It writes them in this order. */
enum {
	INTERRUPTED_PERF_REGISTERS =
		1 << PERF_REG_X86_DI | 1 << PERF_REG_X86_SP | 1 << PERF_REG_X86_IP,
	INTERRUPTED_PERF_WORDS = 3,
};

/* Whether those were recorded in the call or fault that the thread is coming back from. */
static inline bool interrupted_same_entry(const ucontext_t *context,
					  const uint64_t recorded[INTERRUPTED_PERF_WORDS])
{
	const greg_t *registers = context->uc_mcontext.gregs;

	return recorded[2] == (uint64_t)registers[REG_RIP] &&
	       recorded[1] == (uint64_t)registers[REG_RSP] &&
	       (recorded[0] == (uint64_t)registers[REG_RDI] ||
		!interrupted_syscall_returns(context));
}

/* All that a walk needs, in perf's order. */
enum {
	INTERRUPTED_ALL_PERF_REGISTERS = 0xff03ff,
	INTERRUPTED_ALL_PERF_WORDS = 18,
};

static inline void interrupted_from_perf(const uint64_t *recorded, greg_t *registers)
{
	static const int order[INTERRUPTED_ALL_PERF_WORDS] = {
		REG_RAX, REG_RBX, REG_RCX, REG_RDX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_RIP,
		REG_EFL, REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15,
	};

	for (size_t i = 0; i < INTERRUPTED_ALL_PERF_WORDS; i++)
		registers[order[i]] = (greg_t)recorded[i];
}
