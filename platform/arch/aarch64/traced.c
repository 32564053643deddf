#include "platform/arch/traced.h"

#include "platform/arch/aarch64/decode.h"

#include <string.h>

enum {
	CALL_NUMBER = 8,
	STATE = 33,
	BRANCH_TYPE = 3 << 10,
	BREAKPOINT_SET = 0x402,	 /* NT_ARM_HW_BREAK */
	SYSTEM_CALL_SET = 0x404, /* NT_ARM_SYSTEM_CALL */
	/* On all four bytes, in user mode. */
	BREAKPOINT_ON = 0xf << 5 | 2 << 1 | 1,
};

void traced_list(const struct traced *registers, saved_register list[SAVED_REGISTERS])
{
	memcpy(list, registers->words, sizeof(registers->words));
}

struct traced_call traced_call_of(const struct traced *registers)
{
	struct traced_call call = { .number = (long)registers->words[CALL_NUMBER] };

	memcpy(call.arguments, registers->words, sizeof(call.arguments));
	return call;
}

bool traced_swap_call(pid_t tid, struct traced *registers, long number)
{
	(void)registers;
	return traced_transfer(PTRACE_SETREGSET, tid, SYSTEM_CALL_SET, &(int){ (int)number },
			       sizeof(int));
}

/* By now its result has replaced its first argument, and the kernel does not tell what that was. */
bool traced_finished_call(const struct traced *registers, struct traced_call *call)
{
	return call->number == (long)registers->words[CALL_NUMBER] &&
	       call->pc == registers->words[TRACED_PC] &&
	       memcmp(call->arguments + 1, registers->words + 1,
		      sizeof(call->arguments) - sizeof(*call->arguments)) == 0;
}

void traced_repeat(struct traced *registers, const struct traced_call *call)
{
	traced_prepare_call(registers, registers->words[TRACED_PC] - A64_SIZE, call);
}

void traced_prepare_call(struct traced *registers, uintptr_t at, const struct traced_call *call)
{
	memcpy(registers->words, call->arguments, sizeof(call->arguments));
	registers->words[CALL_NUMBER] = (uintptr_t)call->number;
	registers->words[TRACED_PC] = at;
	/* Or it would have to land on a branch target. */
	registers->words[STATE] &= ~(uintptr_t)BRANCH_TYPE;
}

void traced_prepare_function(struct traced *registers, uintptr_t at, uintptr_t function,
			     const struct traced_call *call)
{
	traced_prepare_call(registers, function, call);
	registers->words[A64_LR] = at;
}

uintptr_t traced_returned(const struct traced *registers)
{
	return registers->words[A64_X0];
}

bool traced_set_breakpoint(pid_t tid, uintptr_t address)
{
	/* The start of the kernel's user_hwdebug_state. */
	struct {
		uint64_t information, address, control;
	} first = { 0, address, address ? BREAKPOINT_ON : 0 };

	return traced_transfer(PTRACE_SETREGSET, tid, BREAKPOINT_SET, &first, sizeof(first));
}
