#include "platform/arch/effect.h"

#include "platform/arch/x86_64/decode.h"

enum {
	WORD = sizeof(uintptr_t)
};

static struct effect push(unsigned name)
{
	/* DWARF numbers the others as instructions do, or calls do not preserve them. */
	enum column column = name == X86_RBP			? COLUMN_RBP
			     : name == X86_RBX || name > X86_R8 ? column_of(name)
								: COLUMN_COUNT;

	return (struct effect){ .growth = WORD, .save_count = 1, .saves = { { column, 0 } } };
}

static struct effect set_sp(const struct x86_instruction *op, unsigned from, int64_t offset)
{
	bool is_plain = (from == X86_RSP || from == X86_RBP) &&
			(!op->memory || op->index == X86_NO_REGISTER);

	return is_plain ? (struct effect){ .sp_from_fp = from == X86_RBP,
					   .growth = (int32_t)-offset }
			: (struct effect){ .loses_sp = true };
}

static struct effect wide_effect(const struct x86_instruction *op)
{
	bool is_on_rsp = !op->memory && op->base == X86_RSP;
	unsigned operation = op->reg & 7;

	switch (op->opcode) {
	case 0x81:
	case 0x83:
		if (is_on_rsp && (operation == 0 || operation == 5))
			return (struct effect){ .growth = (int32_t)(operation ? op->immediate
									      : -op->immediate) };
		return (struct effect){ .loses_sp = is_on_rsp && operation != 7 };
	case 0x89:
		if (is_on_rsp)
			return set_sp(op, op->reg, 0);
		return (struct effect){ .sets_fp = !op->memory && op->base == X86_RBP &&
						   op->reg == X86_RSP };
	case 0x8d:
		return op->reg == X86_RSP ? set_sp(op, op->base, op->displacement)
					  : (struct effect){ 0 };
	case 0x01:
	case 0x29:
		return (struct effect){ .loses_sp = is_on_rsp };
	case 0x03:
	case 0x2b:
	case 0x8b:
		return (struct effect){ .loses_sp = op->reg == X86_RSP };
	default:
		return (struct effect){ 0 };
	}
}

struct effect effect_of(const uint8_t code[FLOW_WINDOW])
{
	struct x86_instruction op;

	if (!x86_decode(code, &op) || op.vector || op.map != X86_ONE_BYTE)
		return (struct effect){ 0 };
	if (op.opcode >> 3 == 0x50 >> 3)
		return push(op.base);
	if (op.opcode >> 3 == 0x58 >> 3)
		return (struct effect){ .growth = -WORD, .restores_fp = op.base == X86_RBP };
	if (op.opcode == 0xc9)
		return (struct effect){ .sp_from_fp = true, .growth = -WORD, .restores_fp = true };
	if (op.opcode == 0x68 || op.opcode == 0x6a || op.opcode == 0x9c ||
	    (op.opcode == 0xff && (op.reg & 7) == 6))
		return (struct effect){ .growth = WORD };
	if (op.opcode == 0x8f || op.opcode == 0x9d)
		return (struct effect){ .growth = -WORD };
	return op.wide ? wide_effect(&op) : (struct effect){ 0 };
}
