/* frame.h - the registers that say where one physical frame is. Context: signal. */
#pragma once

#include ARCH_HEADER(registers.h)

/* The kernel does not tell a sleeping thread's frame pointer. No address is like this. */
#define FRAME_UNKNOWN_FP ((uintptr_t)0x8badf00d5ee9f00d)

struct frame {
	uintptr_t pc, sp, fp;
	/* Every register, for a frame that a signal interrupted: its pc is the next instruction to
	 * run. NULL for a frame that made a call: its pc is a return address. */
	const saved_register *registers;
};

static inline saved_register *context_registers(const ucontext_t *context)
{
	return (saved_register *)((uintptr_t)context + CONTEXT_REGISTERS_AT);
}

static inline struct frame frame_of_registers(const saved_register *registers)
{
	return (struct frame){ (uintptr_t)registers[SAVED_PC], (uintptr_t)registers[SAVED_SP],
			       (uintptr_t)registers[SAVED_FP], registers };
}

static inline struct frame frame_interrupted(const ucontext_t *context)
{
	return frame_of_registers(context_registers(context));
}

/* Keeps gcc from moving a part of a function into another, which would then be its caller. */
#define FRAME_KEPT __attribute__((noinline))

/* In a TAIL_CALLING function, a TAIL_CALL return leaves no frame at any level of optimisation. */
#ifdef __clang__
#define TAIL_CALLING
#define TAIL_CALL __attribute__((musttail))
#else
#define TAIL_CALLING __attribute__((optimize("O2")))
#define TAIL_CALL
#endif

/* The frame that has called the function in which this stands, which must be FRAME_KEPT. */
#define FRAME_OF_CALLER()                                                                          \
	((struct frame){ arch_code_address((uintptr_t)__builtin_return_address(0)),                \
			 (uintptr_t)__builtin_dwarf_cfa(),                                         \
			 *(uintptr_t *)__builtin_frame_address(0), NULL })

/* Makes it look as if `frame` had been interrupted. */
static inline void frame_put_in_context(const struct frame *frame, ucontext_t *context)
{
	saved_register *registers = context_registers(context);

	registers[SAVED_PC] = (saved_register)frame->pc;
	registers[SAVED_SP] = (saved_register)frame->sp;
	registers[SAVED_FP] = (saved_register)frame->fp;
}
