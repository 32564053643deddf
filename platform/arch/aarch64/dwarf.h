/* dwarf.h - the registers that unwind rules speak of. */
#pragma once

#include "platform/arch/aarch64/registers.h"

enum dwarf_register {
	DWARF_FP = A64_FP,
	DWARF_RETURN = A64_LR,
	DWARF_SP = A64_SP,
	DWARF_PC = SAVED_PC,
	/* Saved by the functions that land exceptions, and hardly any others. */
	DWARF_EXCEPTION = A64_X0,
};

/* The registers that a caller gets back, as far as anything needs them: HotSpot keeps return
 * addresses in the first two. Those before COLUMN_FP are native_cursor.saved_at. */
enum column {
	COLUMN_X19,
	COLUMN_X23,
	COLUMN_FP,
	COLUMN_RETURN,
	COLUMN_SP,
	COLUMN_COUNT,
};

static inline unsigned column_register(enum column column)
{
	static const uint8_t dwarf[COLUMN_COUNT] = { A64_X19, A64_X23, A64_FP, A64_LR, A64_SP };

	return dwarf[column];
}

/* COLUMN_COUNT for any other register. */
static inline enum column column_of(uint64_t dwarf)
{
	enum column column = 0;

	while (column < COLUMN_COUNT && column_register(column) != dwarf)
		column++;
	return column;
}

/* Its index among a context's registers, or -1. */
static inline int dwarf_saved_as(uint64_t dwarf)
{
	return dwarf < DWARF_SP ? (int)dwarf : -1;
}

enum {
	RULE_SLOT_BITS = 5
};

/* The common kind of row. Registers are saved side by side, anywhere in the frame. */
struct rule {
	int64_t cfa_offset : 21;
	uint64_t cfa_register : 5, is_root : 1;
	uint64_t lowest : 17; /* the first of them is this many words below the CFA */
	/* For each column before COLUMN_SP: zero if it is unchanged, else its place among them. */
      uint64_t slots : 20;
};
