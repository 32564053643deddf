/* dwarf.h - the registers that unwind rules speak of. */
#pragma once

#include <stdint.h>
#include <ucontext.h>

/* As DWARF numbers them. */
enum dwarf_register {
	DWARF_RAX = 0,
	DWARF_RBX = 3,
	DWARF_RBP = 6,
	DWARF_RSP = 7,
	DWARF_R12 = 12,
	DWARF_R15 = 15,
	DWARF_RIP = 16,
	DWARF_FP = DWARF_RBP,
	DWARF_SP = DWARF_RSP,
	DWARF_PC = DWARF_RIP,
	DWARF_RETURN = DWARF_RIP,
	/* Saved only by the functions that land exceptions. */
	DWARF_EXCEPTION = DWARF_RAX,
};

/* The registers that a caller gets back. Those before COLUMN_FP are native_cursor.saved_at. */
enum column {
	COLUMN_RBX,
	COLUMN_R12,
	COLUMN_R13,
	COLUMN_R14,
	COLUMN_R15,
	COLUMN_RBP,
	COLUMN_RSP,
	COLUMN_RIP,
	COLUMN_COUNT,
	COLUMN_FP = COLUMN_RBP,
	COLUMN_SP = COLUMN_RSP,
	COLUMN_RETURN = COLUMN_RIP,
};

/* COLUMN_COUNT for a register that calls do not preserve. */
static inline enum column column_of(uint64_t dwarf)
{
	if (dwarf >= DWARF_R12 && dwarf <= DWARF_R15)
		return (enum column)(COLUMN_R12 + dwarf - DWARF_R12);
	return dwarf == DWARF_RBX   ? COLUMN_RBX
	       : dwarf == DWARF_RBP ? COLUMN_RBP
	       : dwarf == DWARF_RSP ? COLUMN_RSP
	       : dwarf == DWARF_RIP ? COLUMN_RIP
				    : COLUMN_COUNT;
}

static inline unsigned column_register(enum column column)
{
	static const uint8_t dwarf[COLUMN_COUNT] = { 3, 12, 13, 14, 15, 6, 7, 16 };

	return dwarf[column];
}

/* Its index among a context's registers, or -1. */
static inline int dwarf_saved_as(uint64_t dwarf)
{
	static const uint8_t index[] = { REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
					 REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
					 REG_R12, REG_R13, REG_R14, REG_R15 };

	return dwarf < DWARF_RIP ? index[dwarf] : -1;
}

/* The common kind of row. The return address is just below the CFA. */
struct rule {
	int32_t cfa_offset;
	uint32_t cfa_register : 7, is_root : 1;
	/* A nibble for each column up to COLUMN_FP: zero if it is unchanged, else the register is
	 * that many words below the return address. */
      uint32_t slots : 24;
};
