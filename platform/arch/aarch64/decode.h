/* decode.h - reads the fields of AArch64 instructions. Context: signal. */
#pragma once

#include "platform/arch/aarch64/registers.h"
#include "platform/arch/flow.h"

enum {
	A64_SIZE = 4
};

#define A64_SVC UINT32_C(0xd4000001)
#define A64_NOP UINT32_C(0xd503201f)

/* Bits `high` down to `low`, as the manual gives them. */
static inline uint32_t a64_bits(uint32_t word, unsigned high, unsigned low)
{
	return word << (31 - high) >> (31 - high + low);
}

static inline int64_t a64_signed(uint32_t word, unsigned high, unsigned low)
{
	return (int32_t)(word << (31 - high)) >> (31 - high + low);
}

static inline unsigned a64_rd(uint32_t word)
{
	return a64_bits(word, 4, 0);
}

static inline unsigned a64_rn(uint32_t word)
{
	return a64_bits(word, 9, 5);
}

static inline unsigned a64_rm(uint32_t word)
{
	return a64_bits(word, 20, 16);
}

struct a64_branch {
	enum flow_kind kind; /* FLOW_NEXT if it is none */
	bool is_direct;
	unsigned through; /* the register, if it is not */
	int64_t distance; /* from its start */
};

struct a64_branch a64_branch_of(uint32_t word);

/* A load or store at a base register plus a constant, or else at an address that we do not need. */
struct a64_access {
	bool is_load;
	unsigned base;
	bool has_address; /* and its registers are general ones of 64 bits */
	int64_t offset;
	/* Added to the base afterwards: a constant, or if `step_register` is not A64_SP, that. */
	int64_t step;
	unsigned step_register;
	unsigned count, registers[2]; /* the general ones; A64_SP stands for zero */
};

/* False for any other instruction. */
bool a64_access_of(uint32_t word, struct a64_access *access);

/* add or sub, of 64 bits, with a constant. That includes a mov to or from sp. */
static inline bool a64_adds_constant(uint32_t word, int64_t *amount)
{
	int64_t size = (int64_t)a64_bits(word, 21, 10) << 12 * a64_bits(word, 22, 22);

	*amount = word >> 30 & 1 ? -size : size;
	return (word & 0xbf800000) == 0x91000000;
}

/* adr or adrp. */
static inline bool a64_forms_address(uint32_t word, uintptr_t at, uintptr_t *address)
{
	int64_t distance = a64_signed(word, 23, 5) * 4 + a64_bits(word, 30, 29);

	*address = word >> 31 ? (at & -(uintptr_t)4096) + distance * 4096 : at + distance;
	return (word & 0x1f000000) == 0x10000000;
}

/* movn, movz or movk. `*value` starts as the register's. */
bool a64_moves_wide(uint32_t word, uintptr_t *value);

static inline bool a64_is_movk(uint32_t word)
{
	return (word & 0x7f800000) == 0x72800000;
}

/* The constant of an and, orr or eor. */
uint64_t a64_bitmask(uint32_t word);
