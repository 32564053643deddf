#include "platform/arch/x86_64/decode.h"

#include <string.h>

/* What follows each opcode, a row of the opcode map to a string:
 *   .  nothing      m  ModRM          b  imm8   B  ModRM, imm8   t  ModRM, immediate if /0
 *   x  invalid      p  it is a prefix z  imm32  Z  ModRM, imm32  v  imm32, or imm64 if wide
 *   w  imm16        q  imm64 */
static const char one_byte_shapes[16][17] = {
	"mmmmbzxxmmmmbzxx", "mmmmbzxxmmmmbzxx", "mmmmbzpxmmmmbzpx", "mmmmbzpxmmmmbzpx",
	"xxxxxxxxxxxxxxxx", "................", "xxxmppppzZbBxxxx", "bbbbbbbbbbbbbbbb",
	"BZxBmmmmmmmmmmmm", "..........x.....", "qqqq....bz......", "bbbbbbbbvvvvvvvv",
	"BBw.xxBZx.xx.bxx", "mmmmxxx.mmmmmmmm", "bbbbxxxxzzxbxxxx", "pxpp..tt......mm",
};
static const char two_byte_shapes[16][17] = {
	"mmmmx.xxxxx.xmxx", "mmmmmmmmmmmmmmmm", "xxxxxxxxmmmmmmmm", "x.x.xxxxxxxxxxxx",
	"mmmmmmmmmmmmmmmm", "mmmmmmmmmmmmmmmm", "mmmmmmmmmmmmmmmm", "BBBBmmm.mmmmmmmm",
	"zzzzzzzzzzzzzzzz", "mmmmmmmmmmmmmmmm", "xx.mBmxxxxxmBmmm", "mmmmmmmmmxBmmmmm",
	"mmBmBBBm........", "mmmmmmmmmmmmmmmm", "mmmmmmmmmmmmmmmm", "mmmmmmmmmmmmmmmx",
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
	unsigned row = instruction->opcode >> 4, column = instruction->opcode & 15;

	if (instruction->map == X86_ONE_BYTE)
		return one_byte_shapes[row][column];
	if (instruction->map == X86_0F)
		return two_byte_shapes[row][column];
	return instruction->map == X86_0F3A ? 'B' : 'm';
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
	unsigned mod = *at >> 6, base = *at & 7, displacement = mod == 1 ? 1 : mod == 2 ? 4 : 0;
	bool has_sib = mod != 3 && base == X86_RSP;

	instruction->reg = (*at++ >> 3 & 7) | (rex & REX_R ? 8 : 0);
	instruction->memory = mod != 3;
	if (has_sib) {
		unsigned index = (*at >> 3 & 7) | (rex & REX_X ? 8 : 0);

		instruction->index = index == X86_RSP ? X86_NO_REGISTER : index;
		instruction->scale = *at >> 6;
		base = *at++ & 7;
	}
	instruction->base = base | (rex & REX_B ? 8 : 0);
	if (mod == 0 && base == X86_RBP) {
		instruction->base = has_sib ? X86_NO_REGISTER : X86_RIP;
		displacement = 4;
	}
	instruction->displacement = (int32_t)read_signed(at, displacement);
	return at + displacement;
}

static unsigned immediate_size(char shape, bool narrow, const struct x86_instruction *instruction)
{
	unsigned full = narrow && !instruction->wide ? 2 : 4;

	switch (shape) {
	case 'b':
	case 'B':
		return 1;
	case 'w':
		return 2;
	case 'z':
	case 'Z':
		return full;
	case 'v':
		return instruction->wide ? 8 : full;
	case 'q':
		return 8;
	case 't':
		return (instruction->reg & 7) > 1 ? 0 : instruction->opcode == 0xf6 ? 1 : full;
	default:
		return 0;
	}
}

bool x86_decode(const uint8_t code[X86_WINDOW], struct x86_instruction *instruction)
{
	const uint8_t *at = code;
	bool narrow = false;
	unsigned rex = 0;

	*instruction = (struct x86_instruction){ .index = X86_NO_REGISTER };
	while (at < code + MAX_PREFIXES && one_byte_shapes[*at >> 4][*at & 15] == 'p')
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
	if (shape == 'm' || shape == 'B' || shape == 'Z' || shape == 't')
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
