#include "arch/flow.h"

#include "arch/x86_64/decode.h"

_Static_assert((int)FLOW_WINDOW == (int)X86_WINDOW, "the window is the decoder's");

static enum flow_kind kind_of(const struct x86_instruction *op)
{
	unsigned operation = op->reg & 7;

	if (op->vector || op->map > X86_0F)
		return FLOW_NEXT;
	if (op->map == X86_0F)
		return op->opcode >> 4 == 8 ? FLOW_BRANCH
		       : op->opcode == 0x1f ? FLOW_PADDING
		       : op->opcode == 0x0b ? FLOW_STOP
					    : FLOW_NEXT;
	switch (op->opcode) {
	case 0x90:
		return FLOW_PADDING;
	case 0xe8:
		return FLOW_CALL;
	case 0xe9:
	case 0xeb:
		return FLOW_JUMP;
	case 0xc3:
		return FLOW_RETURN;
	case 0xcc:
	case 0xf4:
		return FLOW_STOP;
	case 0xff:
		return operation == 2 ? FLOW_CALL : operation == 4 ? FLOW_JUMP : FLOW_NEXT;
	default:
		return op->opcode >> 4 == 7 ? FLOW_BRANCH : FLOW_NEXT;
	}
}

bool flow_decode(const uint8_t code[FLOW_WINDOW], struct flow *flow)
{
	struct x86_instruction op;

	if (!x86_decode(code, &op))
		return false;
	flow->kind = kind_of(&op);
	flow->length = op.length;
	flow->is_direct = flow->kind >= FLOW_CALL && flow->kind <= FLOW_JUMP && op.opcode != 0xff;
	flow->distance = (int32_t)op.immediate;
	return true;
}
