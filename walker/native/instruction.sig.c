#include "walker/native/instruction.h"

enum {
	REX_B = 1,
	REX_R = 4,
	REX_W = 8,
	MAX_PREFIXES = 8,
	MAX_CALL_BYTES = 7, /* after its prefixes */
};

struct decoding {
	struct reader *code;
	uint8_t rex;
	unsigned immediate_size; /* of a full-width immediate */
	/* From the ModRM byte. `rm` is X86_NONE for memory. */
	unsigned reg, rm, variant;
	bool is_rip_relative;
};

static struct instruction effect(enum effect effect, unsigned reg, int64_t operand)
{
	return (struct instruction){ effect, reg, operand };
}

static struct instruction writes(unsigned reg)
{
	return effect(reg == X86_RSP ? EFFECT_UNKNOWN : EFFECT_WRITE, reg, 0);
}

static struct instruction unknown(void)
{
	return effect(EFFECT_UNKNOWN, X86_NONE, 0);
}

/* Returns the opcode's first byte. */
static uint8_t read_prefixes(struct decoding *decoding)
{
	uint8_t byte = reader_byte(decoding->code);

	for (int i = 0; i < MAX_PREFIXES; i++) {
		if (byte == 0x66)
			decoding->immediate_size = 2;
		else if (byte != 0x2e && byte != 0x3e && byte != 0x64 && byte != 0xf0 &&
			 byte != 0xf2 && byte != 0xf3)
			break;
		byte = reader_byte(decoding->code);
	}
	if ((byte & 0xf0) != 0x40)
		return byte;
	decoding->rex = byte;
	return reader_byte(decoding->code);
}

/* Reads the ModRM byte and all that follows it, and returns the immediate. */
static int64_t read_operands(struct decoding *decoding, unsigned immediate_size)
{
	uint8_t modrm = reader_byte(decoding->code);
	unsigned mode = modrm >> 6, base = modrm & 7;

	decoding->variant = modrm >> 3 & 7;
	decoding->reg = decoding->variant | (decoding->rex & REX_R ? 8 : 0);
	decoding->rm = mode == 3 ? base | (decoding->rex & REX_B ? 8 : 0) : X86_NONE;
	decoding->is_rip_relative = mode == 0 && base == 5;
	if (mode != 3 && base == 4)
		base = reader_byte(decoding->code) & 7;
	reader_skip(decoding->code, mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0);
	return immediate_size ? reader_signed(decoding->code, immediate_size) : 0;
}

/* Without a REX prefix, byte registers 4 to 7 are the second bytes of registers 0 to 3. */
static struct instruction writes_sized(const struct decoding *decoding, uint8_t opcode,
				       unsigned reg)
{
	return writes(opcode % 2 == 0 && !decoding->rex && reg < 8 ? reg % 4 : reg);
}

static struct instruction decode_two_byte(struct decoding *decoding)
{
	uint8_t opcode = reader_byte(decoding->code);

	if (opcode == 0x05) /* syscall */
		return writes(X86_NONE);
	if (opcode >> 4 == 0x8)
		return effect(EFFECT_BRANCH, X86_NONE, reader_signed(decoding->code, 4));
	read_operands(decoding, 0);
	/* Hints such as nop and endbr64, and moves of vectors. */
	if (opcode >> 4 == 0x1 || opcode == 0x28 || opcode == 0x29 || opcode == 0x57 ||
	    opcode == 0x6f || opcode == 0x7f || opcode == 0xef)
		return writes(X86_NONE);
	/* cmov, imul, movzx and movsx. */
	if (opcode >> 4 == 0x4 || opcode == 0xaf || (opcode & 0xf6) == 0xb6)
		return writes(decoding->reg);
	if (opcode >> 4 == 0x9) /* set */
		return writes_sized(decoding, 0, decoding->rm);
	return unknown();
}

/* add, or, adc, sbb, and, sub, xor and cmp, with an immediate. */
static struct instruction decode_immediate_arithmetic(struct decoding *decoding, uint8_t opcode)
{
	const unsigned add = 0, subtract = 5, compare = 7;
	int64_t immediate = read_operands(decoding, opcode == 0x81 ? decoding->immediate_size : 1);

	if (decoding->variant == compare)
		return writes(X86_NONE);
	if (decoding->rm == X86_RSP && decoding->rex & REX_W && opcode != 0x80 &&
	    (decoding->variant == add || decoding->variant == subtract))
		return effect(EFFECT_ADD_TO_SP, X86_RSP,
			      decoding->variant == add ? immediate : -immediate);
	return writes_sized(decoding, opcode, decoding->rm);
}

/* The same eight, and mov, between registers and memory. */
static struct instruction decode_arithmetic(struct decoding *decoding, uint8_t opcode)
{
	if (opcode & 4) { /* to the accumulator, from an immediate */
		reader_skip(decoding->code, opcode % 2 ? decoding->immediate_size : 1);
		return writes(X86_NONE);
	}
	read_operands(decoding, 0);
	if (opcode == 0x89 && decoding->rex & REX_W && decoding->reg == X86_RSP &&
	    decoding->rm == X86_RBP)
		return effect(EFFECT_SP_TO_FP, X86_RBP, 0);
	if (opcode >> 3 == 7) /* cmp */
		return writes(X86_NONE);
	return writes_sized(decoding, opcode, opcode & 2 ? decoding->reg : decoding->rm);
}

/* Opcode 0xff. A jump through a register may be a switch or a tail call, so it proves nothing. */
static struct instruction decode_indirect(struct decoding *decoding)
{
	read_operands(decoding, 0);
	if (decoding->variant <= 1) /* inc and dec */
		return writes(decoding->rm);
	if (decoding->variant == 2)
		return effect(EFFECT_CALL, X86_NONE, 0);
	if (decoding->variant == 4 && decoding->is_rip_relative)
		return effect(EFFECT_JUMP_THROUGH_GOT, X86_NONE, 0);
	return decoding->variant == 6 ? effect(EFFECT_PUSH, decoding->rm, 0) : unknown();
}

static struct instruction decode_single(struct decoding *decoding, uint8_t opcode)
{
	struct reader *code = decoding->code;
	unsigned sized = opcode % 2 ? decoding->immediate_size : 1;

	switch (opcode) {
	case 0x0f:
		return decode_two_byte(decoding);
	case 0x63: /* movsxd */
	case 0x8d: /* lea */
		read_operands(decoding, 0);
		return writes(decoding->reg);
	case 0x68:
	case 0x6a:
		reader_skip(code, opcode == 0x68 ? decoding->immediate_size : 1);
		return effect(EFFECT_PUSH, X86_NONE, 0);
	case 0x80:
	case 0x81:
	case 0x83:
		return decode_immediate_arithmetic(decoding, opcode);
	case 0x84: /* test */
	case 0x85:
		read_operands(decoding, 0);
		return writes(X86_NONE);
	case 0x90: /* nop and pause */
	case 0x98: /* sign extensions of the accumulator */
	case 0x99:
		return writes(X86_NONE);
	case 0xa8: /* test */
	case 0xa9:
		reader_skip(code, sized);
		return writes(X86_NONE);
	case 0xc1: /* shifts */
	case 0xd1:
	case 0xd3:
		read_operands(decoding, opcode == 0xc1);
		return writes(decoding->rm);
	case 0xc3:
		return effect(EFFECT_RETURN, X86_NONE, 0);
	case 0xc6: /* mov */
	case 0xc7:
		read_operands(decoding, sized);
		return writes_sized(decoding, opcode, decoding->rm);
	case 0xc9:
		return effect(EFFECT_LEAVE, X86_RBP, 0);
	case 0xe8:
		return effect(EFFECT_CALL, X86_NONE, reader_signed(code, 4));
	case 0xe9:
	case 0xeb:
		return effect(EFFECT_JUMP, X86_NONE, reader_signed(code, opcode == 0xe9 ? 4 : 1));
	case 0xf6: /* test, not, neg, mul and div */
	case 0xf7:
		read_operands(decoding, 0);
		reader_skip(code, decoding->variant <= 1 ? sized : 0);
		return writes_sized(decoding, opcode,
				    decoding->variant / 2 == 1 ? decoding->rm : X86_NONE);
	case 0xff:
		return decode_indirect(decoding);
	default:
		return unknown();
	}
}

struct instruction instruction_decode(struct reader *code)
{
	struct decoding decoding = { .code = code, .immediate_size = 4 };
	uint8_t opcode = read_prefixes(&decoding);
	unsigned reg = opcode % 8 | (decoding.rex & REX_B ? 8 : 0);
	struct instruction instruction;

	if (decoding.rex & REX_W)
		decoding.immediate_size = 4;
	if ((opcode < 0x40 && opcode % 8 < 6) || (opcode >= 0x88 && opcode <= 0x8b)) {
		instruction = decode_arithmetic(&decoding, opcode);
	} else if (opcode >> 4 == 0x5) {
		instruction = effect(opcode < 0x58 ? EFFECT_PUSH : EFFECT_POP, reg, 0);
	} else if (opcode >> 4 == 0x7) {
		instruction = effect(EFFECT_BRANCH, X86_NONE, reader_signed(code, 1));
	} else if (opcode >= 0xb8 && opcode <= 0xbf) { /* mov */
		reader_skip(code, decoding.rex & REX_W ? 8 : decoding.immediate_size);
		instruction = writes(reg);
	} else {
		instruction = decode_single(&decoding, opcode);
	}
	return code->failed ? unknown() : instruction;
}

bool instruction_is_after_call(struct guard *guard, uintptr_t pc)
{
	for (size_t size = MAX_CALL_BYTES; size >= 2; size--) {
		struct reader code = reader_at(guard, pc - size, size);

		if (instruction_decode(&code).effect == EFFECT_CALL && code.at == pc)
			return true;
	}
	return false;
}
