/* decode.h - splits one x86-64 instruction into its fields. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* As instructions number them. */
enum x86_register {
	X86_RAX,
	X86_RCX,
	X86_RDX,
	X86_RBX,
	X86_RSP,
	X86_RBP,
	X86_RSI,
	X86_RDI,
	X86_R8,
	X86_R13 = 13,
	X86_R15 = 15,
	X86_REGISTERS,
	X86_NO_REGISTER = X86_REGISTERS,
	X86_RIP,
};

enum x86_map {
	X86_ONE_BYTE,
	X86_0F,
	X86_0F38,
	X86_0F3A,
};

enum {
	X86_WINDOW = 24
}; /* bytes that x86_decode may look at */

struct x86_instruction {
	uint8_t length, map, opcode;
	bool wide;   /* REX.W */
	bool vector; /* VEX or EVEX */
	bool memory; /* the r/m operand is base + index * 2^scale + displacement, not `base` */
	uint8_t reg, base, index, scale; /* base is also the register that an opcode holds */
	int32_t displacement;
	int64_t immediate;
};

/* What follows each opcode of the first two maps, a row of the opcode map to a line:
 *   0 1 2 4 8  an immediate of so many bytes         +  one of 4 bytes, or 8 with REX.W
 *   @ A D      ModRM, then one of 0, 1 or 4 bytes    t  ModRM, then an immediate if /0 or /1
 *   p          it is a prefix                        x  it is invalid, or leads to another map
 * The characters are chosen for the three functions below, which need no branch. */
__attribute__((visibility("hidden"))) extern const char x86_shapes[2][UINT8_MAX + 2];

static inline bool x86_is_plain(char shape)
{
	return shape < 'a';
}

static inline bool x86_has_modrm(char shape)
{
	return shape >= '@';
}

/* Of a plain shape, with no operand-size prefix. */
static inline unsigned x86_immediate_size(char shape, bool is_wide)
{
	return shape == '+' ? 4U << is_wide : shape & 15U;
}

/* With the SIB and the displacement that follow it. ModRM is the low byte, and a SIB the next. */
static inline unsigned x86_modrm_size(uint64_t bytes)
{
	/* For each mod, a hex digit for each rm, the last first. */
	static const uint32_t sizes[] = { 0x11521111, 0x22232222, 0x55565555, 0x11111111 };
	bool lacks_base = (bytes & 0x07c7) == (X86_RBP << 8 | X86_RSP);

	return (sizes[bytes >> 6 & 3] >> 4 * (bytes & 7) & 15) + 4 * lacks_base;
}

/* Context: signal. False for what HotSpot does not emit. */
bool x86_decode(const uint8_t code[X86_WINDOW], struct x86_instruction *instruction);
