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

/* Context: signal. False for what HotSpot does not emit. */
bool x86_decode(const uint8_t code[X86_WINDOW], struct x86_instruction *instruction);
