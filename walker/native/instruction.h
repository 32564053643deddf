/* instruction.h - what an x86-64 instruction does to the stack, for the plain integer ones. */
#pragma once

#include "walker/native/reader.h"

/* As instructions number them. */
enum x86_register {
	X86_RSP = 4,
	X86_RBP = 5,
	X86_NONE = 16,
};

enum effect {
	EFFECT_UNKNOWN,
	EFFECT_WRITE, /* to `reg`, if to any that calls preserve */
	EFFECT_PUSH,  /* of `reg` */
	EFFECT_POP,   /* to `reg` */
	EFFECT_ADD_TO_SP,
	EFFECT_SP_TO_FP,
	EFFECT_LEAVE,
	EFFECT_CALL,
	EFFECT_RETURN,
	EFFECT_JUMP,
	EFFECT_BRANCH,
	EFFECT_JUMP_THROUGH_GOT,
};

struct instruction {
	enum effect effect;
	unsigned reg;
	int64_t operand; /* the addend, or the distance from the next instruction */
};

/* Context: signal. Moves `code` past the instruction, unless its effect is unknown. */
struct instruction instruction_decode(struct reader *code);

/* Context: signal. Whether the bytes before `pc` can be read as a call. */
bool instruction_is_after_call(struct guard *guard, uintptr_t pc);
