#include "platform/arch/emulate.h"

enum {
	/* The entry for the interpreter first loads the arguments. */
	MAX_PROLOGUE_INSTRUCTIONS = 48
};

static struct x86_instruction decode_at(struct guard *guard, uintptr_t pc)
{
	uintptr_t code[X86_WINDOW / sizeof(pc)] = { guard_read(guard, pc).value,
						    guard_read(guard, pc + sizeof(pc)).value };
	struct x86_instruction op = { 0 };

	x86_decode((const uint8_t *)code, &op);
	return op;
}

/* A sub, or a push where the frame is one word. */
static bool makes_frame(const struct x86_instruction *op)
{
	if (op->map != X86_ONE_BYTE || op->vector)
		return false;
	return op->opcode >> 3 == 0x50 >> 3 ||
	       ((op->opcode == 0x81 || op->opcode == 0x83) && !op->memory && op->base == X86_RSP &&
		op->reg % 8 == 5);
}

bool code_has_no_openj9_frame(struct guard *guard, uintptr_t start, uintptr_t pc)
{
	if ((uint8_t)guard_read(guard, pc).value == 0xc3)
		return true;
	for (unsigned i = 0; i < MAX_PROLOGUE_INSTRUCTIONS && start < pc; i++) {
		struct x86_instruction op = decode_at(guard, start);

		if (!op.length || makes_frame(&op))
			return false;
		start += op.length;
	}
	return start >= pc;
}
