/* traced.h - the registers of another process's thread, while ptrace has it stopped.
 * Context: its tracer. */
#pragma once

#include "platform/arch/arch.h"

#include <elf.h>
#include <stdbool.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/types.h>
#include <sys/uio.h>
#include <unistd.h>

#include ARCH_HEADER(traced.h)

enum {
	TRACED_ARGUMENTS = 6,
	TRACED_SYSCALL_SIZE = sizeof(TRACED_SYSCALL) - 1,
	/* The kernel's ERESTARTNOHAND: it repeats the call unless a handler runs. */
	TRACED_RESTART = -514,
};

struct traced {
	uintptr_t words[TRACED_WORDS];
};

/* A system call, or the arguments of a function. */
struct traced_call {
	long number;
	uintptr_t arguments[TRACED_ARGUMENTS];
	uintptr_t pc; /* only of one that was seen from outside */
};

/* As ptrace, whose old headers lack the newer requests. */
static inline long traced_ask(long request, pid_t tid, uintptr_t address, uintptr_t data)
{
	return syscall(SYS_ptrace, request, (long)tid, address, data);
}

/* `request` is PTRACE_GETREGSET or PTRACE_SETREGSET. Returns the size, or zero. */
static inline size_t traced_transfer(long request, pid_t tid, unsigned set, void *bytes,
				     size_t size)
{
	struct iovec buffer = { bytes, size };

	return traced_ask(request, tid, set, (uintptr_t)&buffer) == 0 ? buffer.iov_len : 0;
}

enum {
	TRACED_SVE_SET = 0x405,		  /* NT_ARM_SVE */
	TRACED_GUARDED_STACK_SET = 0x410, /* NT_ARM_GCS */
};

/* An older kernel gives SVE's largest possible size. Its header has the true one. */
static inline size_t traced_vector_size(unsigned set, const void *bytes, size_t reported)
{
	return set == TRACED_SVE_SET && reported ? *(const uint32_t *)bytes : reported;
}

/* Arm's shadow stack, of which /proc says nothing. */
static inline bool traced_has_guarded_stack(pid_t tid)
{
	uint64_t state[3] = { 0 };

	traced_transfer(PTRACE_GETREGSET, tid, TRACED_GUARDED_STACK_SET, state, sizeof(state));
	return state[0] & 1;
}

/* In the order of a signal's context. */
void traced_list(const struct traced *registers, saved_register list[SAVED_REGISTERS]);

/* The call that the thread is entering. */
struct traced_call traced_call_of(const struct traced *registers);
/* Has it make another, with the same arguments. */
bool traced_swap_call(pid_t tid, struct traced *registers, long number);

/* At the first stop: the call that the thread has just finished. On entry `call` is the one that it
 * was seen asleep in a moment ago. False if there is none, or it is not known. */
bool traced_finished_call(const struct traced *registers, struct traced_call *call);
/* At that stop: has the thread make the call again. */
void traced_repeat(struct traced *registers, const struct traced_call *call);

/* These two set it up to go on with the system call instruction at `at`, or with a function that
 * returns to `at`. Where calls push, the caller has put `at` on the stack. */
void traced_prepare_call(struct traced *registers, uintptr_t at, const struct traced_call *call);
void traced_prepare_function(struct traced *registers, uintptr_t at, uintptr_t function,
			     const struct traced_call *call);
/* What that function has returned, once the thread is entering the system call at `at`. */
uintptr_t traced_returned(const struct traced *registers);

/* For this thread alone, in a debug register. Zero takes it away. */
bool traced_set_breakpoint(pid_t tid, uintptr_t address);
