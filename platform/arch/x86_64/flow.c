#include "platform/arch/flow.h"

#include "platform/arch/x86_64/decode.h"

#include <stdatomic.h>
#include <string.h>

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

static bool decode_fully(const uint8_t code[FLOW_WINDOW], struct flow *flow)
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

/* Whole methods are decoded for the sake of one sample, and the decoder's own branches cannot be
 * predicted. Most instructions need none, once the decoder has told the form of their opcode. */
struct form {
	uint8_t modrm_mask; /* all ones if it has a ModRM */
	uint8_t immediate_size, kind;
	uint8_t is_known : 1, is_simple : 1, is_direct : 1;
};

enum {
	ESCAPE = 0x0f,
	REX = 0x40,
	REX_WIDE = 0x48,
	/* Values of ModRM. */
	TWO_REGISTERS = 0xc0,
	LONG_DISPLACEMENT = 0x80,
	OPERATION_STEP = 8,
};

/* By REX.W, the escape and the opcode. */
static _Atomic struct form forms[2][2][UINT8_MAX + 1];

static struct form learn_form(bool is_wide, bool is_escaped, uint8_t opcode)
{
	uint8_t code[FLOW_WINDOW] = { is_wide ? REX_WIDE : REX, ESCAPE },
		*modrm = code + 2 + is_escaped;
	struct x86_instruction op;
	struct flow first, other;

	modrm[-1] = opcode;
	*modrm = TWO_REGISTERS;
	if (!x86_decode(code, &op) || op.vector || op.map != (is_escaped ? X86_0F : X86_ONE_BYTE) ||
	    !decode_fully(code, &first))
		return (struct form){ .is_known = true };
	/* In a few groups, ModRM holds part of the opcode. */
	for (unsigned operation = 1; operation < 8; operation++) {
		*modrm = (uint8_t)(TWO_REGISTERS + operation * OPERATION_STEP);
		if (!decode_fully(code, &other) || other.kind != first.kind ||
		    other.length != first.length)
			return (struct form){ .is_known = true };
	}
	*modrm = LONG_DISPLACEMENT;

	bool has_modrm = decode_fully(code, &other) && other.length != first.length;

	return (struct form){ .is_known = true,
			      .is_simple = true,
			      .modrm_mask = has_modrm ? UINT8_MAX : 0,
			      .is_direct = first.is_direct,
			      .kind = first.kind,
			      .immediate_size = first.length - (modrm - code) - has_modrm };
}

/* Out of line, or every instruction would pay for its frame. */
__attribute__((noinline)) static bool decode_and_learn(const uint8_t code[FLOW_WINDOW],
						       struct flow *flow, bool is_wide,
						       bool is_escaped, uint8_t opcode)
{
	forms[is_wide][is_escaped][opcode] = learn_form(is_wide, is_escaped, opcode);
	return decode_fully(code, flow);
}

/* With the SIB and the displacement that follow it. ModRM is the low byte, and a SIB the next. */
static unsigned modrm_size(uint64_t bytes)
{
	/* For each mod, a hex digit for each rm, the last first. */
	static const uint32_t sizes[] = { 0x11521111, 0x22232222, 0x55565555, 0x11111111 };
	bool lacks_base = (bytes & 0x07c7) == (X86_RBP << 8 | X86_RSP);

	return (sizes[bytes >> 6 & 3] >> 4 * (bytes & 7) & 15) + 4 * lacks_base;
}

/* The next instruction waits for this one's length, so that comes from two loads in a row. */
bool flow_decode(const uint8_t code[FLOW_WINDOW], struct flow *flow)
{
	uint64_t bytes;

	memcpy(&bytes, code, sizeof(bytes));

	unsigned has_rex = (bytes & 0xf0) == REX, is_wide = (bytes & 0xf8) == REX_WIDE;
	unsigned is_escaped =
		((bytes & 0xff) == ESCAPE) | ((bytes & 0xfff0) == (ESCAPE << 8 | REX));

	bytes >>= 8 * (has_rex + is_escaped);

	/* Relaxed: whoever learns it stores the same. */
	struct form form = atomic_load_explicit(&forms[is_wide][is_escaped][(uint8_t)bytes],
						memory_order_relaxed);
	int32_t immediate = (int32_t)(bytes >> 8);

	if (!form.is_simple)
		return form.is_known
			       ? decode_fully(code, flow)
			       : decode_and_learn(code, flow, is_wide, is_escaped, (uint8_t)bytes);
	*flow = (struct flow){ .kind = form.kind,
			       .length = (uint8_t)(has_rex + is_escaped + 1 + form.immediate_size +
						   (modrm_size(bytes >> 8) & form.modrm_mask)),
			       .is_direct = form.is_direct,
			       .distance =
				       form.immediate_size == 1 ? (int8_t)immediate : immediate };
	return true;
}
