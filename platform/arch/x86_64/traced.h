/* traced.h - the kernel's user_regs_struct. */
#pragma once

#include <linux/audit.h>
#include <sys/reg.h>

#define TRACED_SYSCALL "\x0f\x05"
/* The first of these that the kernel has holds all vector and floating-point state. */
#define TRACED_VECTOR_SETS NT_X86_XSTATE, NT_FPREGSET
#define TRACED_AUDIT_ARCH AUDIT_ARCH_X86_64
/* The older system calls, which only this processor has. */
#define TRACED_OLD_WAITS SYS_poll, SYS_select, SYS_epoll_wait, SYS_pause,
#define TRACED_OLD_CALLS(X) X(open) X(stat) X(lstat) X(access) X(readlink) X(poll) X(dup2)

enum {
	TRACED_WORDS = 27,
	TRACED_PC = RIP,
	TRACED_SP = RSP,
	TRACED_RESULT = RAX,
	TRACED_RED_ZONE = 128,
	TRACED_KEEPS_ARGUMENTS = true, /* of a call that has ended */
};
