#include "platform/arch/traced.h"

#include "platform/base/array.h"

#include <sys/user.h>

enum {
	DIRECTION_FLAG = 1 << 10,
	DEBUG_CONTROL = 7,
};

static const int call_registers[TRACED_ARGUMENTS] = { RDI, RSI, RDX, R10, R8, R9 };

void traced_list(const struct traced *registers, saved_register list[SAVED_REGISTERS])
{
	static const int order[] = { R8,  R9,  R10, R11, R12, R13, R14, R15, RDI,
				     RSI, RBP, RBX, RDX, RAX, RCX, RSP, RIP, EFLAGS };

	for (size_t i = 0; i < ARRAY_COUNT(order); i++)
		list[i] = (saved_register)registers->words[order[i]];
}

struct traced_call traced_call_of(const struct traced *registers)
{
	struct traced_call call = { .number = (long)registers->words[ORIG_RAX] };

	for (size_t i = 0; i < TRACED_ARGUMENTS; i++)
		call.arguments[i] = registers->words[call_registers[i]];
	return call;
}

bool traced_swap_call(pid_t tid, struct traced *registers, long number)
{
	registers->words[ORIG_RAX] = (uintptr_t)number;
	return traced_transfer(PTRACE_SETREGSET, tid, NT_PRSTATUS, registers, sizeof(*registers));
}

bool traced_finished_call(const struct traced *registers, struct traced_call *call)
{
	*call = traced_call_of(registers);
	return call->number >= 0;
}

void traced_repeat(struct traced *registers, const struct traced_call *call)
{
	(void)call;
	registers->words[RAX] = (uintptr_t)TRACED_RESTART;
}

static void go_to(struct traced *registers, uintptr_t pc)
{
	registers->words[RIP] = pc;
	/* Or the kernel would step back, to repeat the call that it was in. */
	registers->words[ORIG_RAX] = UINTPTR_MAX;
}

void traced_prepare_call(struct traced *registers, uintptr_t at, const struct traced_call *call)
{
	go_to(registers, at);
	registers->words[RAX] = (uintptr_t)call->number;
	for (size_t i = 0; i < TRACED_ARGUMENTS; i++)
		registers->words[call_registers[i]] = call->arguments[i];
}

void traced_prepare_function(struct traced *registers, uintptr_t at, uintptr_t function,
			     const struct traced_call *call)
{
	(void)at;
	traced_prepare_call(registers, function, call);
	registers->words[RCX] = registers->words[R10];
	registers->words[EFLAGS] &= ~(uintptr_t)DIRECTION_FLAG;
}

uintptr_t traced_returned(const struct traced *registers)
{
	return registers->words[ORIG_RAX];
}

static bool set_debug_register(pid_t tid, size_t number, uintptr_t value)
{
	return traced_ask(PTRACE_POKEUSER, tid,
			  offsetof(struct user, u_debugreg) + number * sizeof(value), value) == 0;
}

bool traced_set_breakpoint(pid_t tid, uintptr_t address)
{
	return (!address || set_debug_register(tid, 0, address)) &&
	       set_debug_register(tid, DEBUG_CONTROL, address != 0);
}
