#include "platform/arch/flow.h"

#include "platform/arch/x86_64/decode.h"

#include <string.h>
#include <sys/param.h>

_Static_assert((int)FLOW_WINDOW == (int)X86_WINDOW, "the window is the decoder's");

enum {
	ESCAPE = 0x0f,
	LONG_JUMP = 0xe9,
	REX = 0x40,
	REX_WIDE = 0x48,
	/* Its ModRM holds the rest of the opcode. */
	INDIRECT_GROUP = 0xff,
};

/* By map and opcode. */
static const uint8_t kinds[2][UINT8_MAX + 1] = {
	{ [0x70 ... 0x7f] = FLOW_BRANCH,
	  [0x90] = FLOW_PADDING,
	  [0xc3] = FLOW_RETURN,
	  [0xcc] = FLOW_STOP,
	  [0xe8] = FLOW_CALL,
	  [0xe9] = FLOW_JUMP,
	  [0xeb] = FLOW_JUMP,
	  [0xf4] = FLOW_STOP },
	{ [0x0b] = FLOW_STOP, [0x1f] = FLOW_PADDING, [0x80 ... 0x8f] = FLOW_BRANCH },
};

static struct flow direct_flow(enum flow_kind kind, unsigned length, int32_t distance)
{
	return (struct flow){ kind, (uint8_t)length, kind >= FLOW_CALL && kind <= FLOW_JUMP,
			      distance };
}

/* Out of line, or every instruction would pay for its frame. */
__attribute__((noinline)) static bool decode_fully(const uint8_t code[FLOW_WINDOW],
						   struct flow *flow)
{
	struct x86_instruction op;

	if (!x86_decode(code, &op))
		return false;
	*flow = direct_flow(op.vector || op.map > X86_0F ? FLOW_NEXT : kinds[op.map][op.opcode],
			    op.length, (int32_t)op.immediate);
	if (op.map == X86_ONE_BYTE && op.opcode == INDIRECT_GROUP)
		flow->kind = (op.reg & 7) == 2	 ? FLOW_CALL
			     : (op.reg & 7) == 4 ? FLOW_JUMP
						 : FLOW_NEXT;
	return true;
}

/* x86_decode's branches cannot be predicted. Most instructions need none: their length comes from
 * two loads in a row. */
bool flow_decode(const uint8_t code[FLOW_WINDOW], struct flow *flow)
{
	uint64_t bytes;

	memcpy(&bytes, code, sizeof(bytes));

	unsigned has_rex = (bytes & 0xf0) == REX, is_wide = (bytes & 0xf8) == REX_WIDE;
	unsigned is_escaped =
		((bytes & 0xff) == ESCAPE) | ((bytes & 0xfff0) == (ESCAPE << 8 | REX));

	bytes >>= 8 * (has_rex + is_escaped);

	uint8_t opcode = (uint8_t)bytes;
	char shape = x86_shapes[is_escaped][opcode];

	if (!x86_is_plain(shape) || opcode == INDIRECT_GROUP)
		return decode_fully(code, flow);

	unsigned immediate_size = x86_immediate_size(shape, is_wide);
	unsigned modrm_size = x86_modrm_size(bytes >> 8) & -(unsigned)x86_has_modrm(shape);
	int32_t immediate = (int32_t)(bytes >> 8);

	*flow = direct_flow(kinds[is_escaped][opcode],
			    has_rex + is_escaped + 1 + modrm_size + immediate_size,
			    immediate_size == 1 ? (int8_t)immediate : immediate);
	return true;
}

static bool leads_away(uint8_t kind)
{
	return kind == FLOW_BRANCH || kind == FLOW_JUMP;
}

/* Those whose opcode starts with a byte. */
static void guess_long_after(uint8_t first, const uint8_t *code, uint32_t size,
			     flow_guess_fn *guess, void *context)
{
	unsigned is_escaped = first == ESCAPE;
	int32_t distance;

	for (const uint8_t *at = code; (at = memchr(at, first, (size_t)(code + size - at))); at++) {
		uint32_t end = (uint32_t)(at - code) + is_escaped + 1 + sizeof(distance);

		memcpy(&distance, at + is_escaped + 1, sizeof(distance));
		if (leads_away(kinds[is_escaped][at[is_escaped]]) &&
		    end + (uint32_t)distance < size)
			guess(end, end + (uint32_t)distance, context);
	}
}

void flow_guess_long_branches(const uint8_t *code, uint32_t size, flow_guess_fn *guess,
			      void *context)
{
	guess_long_after(LONG_JUMP, code, size, guess, context);
	guess_long_after(ESCAPE, code, size, guess, context);
}

void flow_guess_short_branches(const uint8_t *code, uint32_t size, uint32_t target,
			       flow_guess_fn *guess, void *context)
{
	uint32_t last = MIN(target - INT8_MIN, size);

	for (uint32_t end = MAX(target, INT8_MAX + 2U) - INT8_MAX; end <= last; end++)
		if (code[end - 1] == (uint8_t)(target - end) && leads_away(kinds[0][code[end - 2]]))
			guess(end, target, context);
}
