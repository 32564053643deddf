#include "platform/arch/x86_64/decode.h"

#include <string.h>

const char x86_shapes[2][UINT8_MAX + 2] = {
	"@@@@14xx@@@@14xx"
	"@@@@14xx@@@@14xx"
	"@@@@14px@@@@14px"
	"@@@@14px@@@@14px"
	"xxxxxxxxxxxxxxxx"
	"0000000000000000"
	"xxx@pppp4D1Axxxx"
	"1111111111111111"
	"ADxA@@@@@@@@@@@@"
	"0000000000x00000"
	"8888000014000000"
	"11111111++++++++"
	"AA20xxADx0xx01xx"
	"@@@@xxx0@@@@@@@@"
	"1111xxxx44x1xxxx"
	"pxpp00tt000000@@",
	"@@@@x0xxxxx0x@xx"
	"@@@@@@@@@@@@@@@@"
	"xxxxxxxx@@@@@@@@"
	"x0x0xxxxxxxxxxxx"
	"@@@@@@@@@@@@@@@@"
	"@@@@@@@@@@@@@@@@"
	"@@@@@@@@@@@@@@@@"
	"AAAA@@@0@@@@@@@@"
	"4444444444444444"
	"@@@@@@@@@@@@@@@@"
	"xx0@A@xxxxx@A@@@"
	"@@@@@@@@@xA@@@@@"
	"@@A@AAA@00000000"
	"@@@@@@@@@@@@@@@@"
	"@@@@@@@@@@@@@@@@"
	"@@@@@@@@@@@@@@@x",
};

enum {
	REX_B = 1,
	REX_X = 2,
	REX_R = 4,
	REX_W = 8,
	MAX_PREFIXES = 6
};

static char shape_of(const struct x86_instruction *instruction)
{
	if (instruction->map <= X86_0F)
		return x86_shapes[instruction->map][instruction->opcode];
	return instruction->map == X86_0F3A ? 'A' : '@';
}

static int64_t read_signed(const uint8_t *at, unsigned size)
{
	uint64_t word;

	if (size == 0)
		return 0;
	memcpy(&word, at, sizeof(word));
	return (int64_t)(word << (64 - 8 * size)) >> (64 - 8 * size);
}

/* Reads the escapes and the opcode. NULL for the maps of APX, which move the stack pointer. */
static const uint8_t *read_opcode(const uint8_t *at, struct x86_instruction *instruction)
{
	if (*at == 0xc4 || *at == 0xc5 || *at == 0x62) {
		instruction->vector = true;
		instruction->map = *at == 0xc5 ? X86_0F : at[1] & 7;
		if (instruction->map == X86_ONE_BYTE || instruction->map == 4)
			return NULL;
		at += *at == 0xc5 ? 2 : *at == 0xc4 ? 3 : 4;
	} else if (*at == 0x0f) {
		instruction->map = at[1] == 0x38 ? X86_0F38 : at[1] == 0x3a ? X86_0F3A : X86_0F;
		at += instruction->map == X86_0F ? 1 : 2;
	}
	instruction->opcode = *at;
	return at + 1;
}

static const uint8_t *read_modrm(const uint8_t *at, unsigned rex,
				 struct x86_instruction *instruction)
{
	unsigned mod = *at >> 6, base = *at & 7;
	bool has_sib = mod != 3 && base == X86_RSP;
	unsigned displacement = x86_modrm_size(at[0] | at[1] << 8) - 1 - has_sib;

	instruction->reg = (*at++ >> 3 & 7) | (rex & REX_R ? 8 : 0);
	instruction->memory = mod != 3;
	if (has_sib) {
		unsigned index = (*at >> 3 & 7) | (rex & REX_X ? 8 : 0);

		instruction->index = index == X86_RSP ? X86_NO_REGISTER : index;
		instruction->scale = *at >> 6;
		base = *at++ & 7;
	}
	instruction->base = base | (rex & REX_B ? 8 : 0);
	if (mod == 0 && displacement)
		instruction->base = has_sib ? X86_NO_REGISTER : X86_RIP;
	instruction->displacement = (int32_t)read_signed(at, displacement);
	return at + displacement;
}

static unsigned immediate_size(char shape, bool narrow, const struct x86_instruction *instruction)
{
	if (shape == 't')
		shape = (char)((instruction->reg & 7) > 1    ? '@'
			       : instruction->opcode == 0xf6 ? 'A'
							     : 'D');

	unsigned size = x86_immediate_size(shape, instruction->wide);

	return size == 4 && narrow && !instruction->wide ? 2 : size;
}

bool x86_decode(const uint8_t code[X86_WINDOW], struct x86_instruction *instruction)
{
	const uint8_t *at = code;
	bool narrow = false;
	unsigned rex = 0;

	*instruction = (struct x86_instruction){ .index = X86_NO_REGISTER };
	while (at < code + MAX_PREFIXES && x86_shapes[X86_ONE_BYTE][*at] == 'p')
		narrow |= *at++ == 0x66;
	if (*at >> 4 == 4)
		rex = *at++;
	instruction->wide = rex & REX_W;
	at = read_opcode(at, instruction);
	if (!at)
		return false;

	char shape = shape_of(instruction);

	if (shape == 'x' || shape == 'p')
		return false;
	if (x86_has_modrm(shape))
		at = read_modrm(at, rex, instruction);
	else
		instruction->base = (instruction->opcode & 7) | (rex & REX_B ? 8 : 0);

	unsigned size = immediate_size(shape, narrow, instruction);

	if (at + size > code + 15)
		return false;
	instruction->immediate = read_signed(at, size);
	instruction->length = (uint8_t)(at + size - code);
	return true;
}
