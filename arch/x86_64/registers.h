/* registers.h - the registers that say where one physical frame is. Context: signal. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

typedef greg_t saved_register;

/* The kernel does not tell a sleeping thread's frame pointer. No address is like this. */
#define FRAME_UNKNOWN_FP ((uintptr_t)0x8badf00d5ee9f00d)

struct frame {
	uintptr_t pc, sp, fp;
	/* Every register, for a frame that a signal interrupted: its pc is the next instruction to
	 * run. NULL for a frame that made a call: its pc is a return address. */
	const saved_register *registers;
};

static inline struct frame frame_interrupted(const ucontext_t *context)
{
	const saved_register *registers = context->uc_mcontext.gregs;

	return (struct frame){ (uintptr_t)registers[REG_RIP], (uintptr_t)registers[REG_RSP],
			       (uintptr_t)registers[REG_RBP], registers };
}

/* Makes it look as if `frame` had been interrupted. */
static inline void frame_put_in_context(const struct frame *frame, ucontext_t *context)
{
	context->uc_mcontext.gregs[REG_RIP] = (greg_t)frame->pc;
	context->uc_mcontext.gregs[REG_RSP] = (greg_t)frame->sp;
	context->uc_mcontext.gregs[REG_RBP] = (greg_t)frame->fp;
}
