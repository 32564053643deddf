/* interrupted.h - what a signal's context tells of what the thread was doing.
 * Context: signal. */
#pragma once

#include <asm/perf_regs.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <ucontext.h>

enum {
	SYSCALL_INSTRUCTION_SIZE = 2,
	RESUME_FLAG = 1 << 16,
};

/* Whether they lie as the kernel puts them: its context ends after one word of the signal mask. */
static inline bool interrupted_is_signal_frame(const siginfo_t *info, const ucontext_t *context)
{
	return context && (uintptr_t)info - (uintptr_t)context ==
				  offsetof(ucontext_t, uc_sigmask) + sizeof(uint64_t);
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
