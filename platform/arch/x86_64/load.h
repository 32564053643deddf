/* load.h - a load that survives its own fault. Context: signal. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

/* It is known by its needless prefix. */
#define GUARDED_LOAD_INSTRUCTION UINT32_C(0x008b483e)

struct guard_word {
	uintptr_t value; /* zero if it failed */
	bool failed;
};

/* Inlined, because a Java walk makes hundreds. */
static inline struct guard_word guard_try(uintptr_t address)
{
	bool failed;

	__asm__ volatile("clc; .byte 0x3e; movq (%%rax), %%rax" : "+a"(address), "=@ccc"(failed));
	return (struct guard_word){ address, failed };
}

/* Has a guard_try that faulted go on as one that failed. */
static inline void guard_fail_try(ucontext_t *context)
{
	enum {
		CARRY_FLAG = 1
	};
	greg_t *registers = context->uc_mcontext.gregs;

	registers[REG_RIP] += sizeof(GUARDED_LOAD_INSTRUCTION);
	registers[REG_RAX] = 0;
	registers[REG_EFL] |= CARRY_FLAG;
}
