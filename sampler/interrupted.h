/* interrupted.h - what a signal's context tells of what the thread was doing, on x86-64.
 * Context: signal. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <ucontext.h>

enum {
	SYSCALL_INSTRUCTION_SIZE = 2,
	RESUME_FLAG = 1 << 16,
};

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

/* It was asleep, and the program decides what follows. */
static inline bool interrupted_syscall_fails(const ucontext_t *context)
{
	return interrupted_syscall_returns(context) &&
	       context->uc_mcontext.gregs[REG_RAX] == -EINTR;
}

/* On its way back from a system call or a page fault, which sets the resume flag. */
static inline bool interrupted_in_kernel(const ucontext_t *context)
{
	return interrupted_syscall_returns(context) || interrupted_syscall_restarts(context) ||
	       context->uc_mcontext.gregs[REG_EFL] & RESUME_FLAG;
}
