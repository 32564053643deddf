#include "platform/arch/aarch64/decode.h"

enum {
	ALWAYS = 14 /* a condition */
};

static struct a64_branch direct(enum flow_kind kind, int64_t words)
{
	return (struct a64_branch){ .kind = kind, .is_direct = true, .distance = words * A64_SIZE };
}

/* With or without authentication. A return with it has 31 for the link register. */
static struct a64_branch through_register(uint32_t word)
{
	static const uint8_t kinds[] = { FLOW_JUMP, FLOW_CALL, FLOW_RETURN, FLOW_STOP };

	return (struct a64_branch){ .kind = kinds[a64_bits(word, 22, 21)],
				    .through = a64_rn(word) == A64_SP ? A64_LR : a64_rn(word) };
}

struct a64_branch a64_branch_of(uint32_t word)
{
	if ((word & 0x7c000000) == 0x14000000)
		return direct(word >> 31 ? FLOW_CALL : FLOW_JUMP, a64_signed(word, 25, 0));
	if (word >> 24 == 0x54)
		return direct(a64_bits(word, 3, 0) < ALWAYS ? FLOW_BRANCH : FLOW_JUMP,
			      a64_signed(word, 23, 5));
	if ((word & 0x7c000000) == 0x34000000)
		return direct(FLOW_BRANCH, a64_signed(word, word >> 25 & 1 ? 18 : 23, 5));
	if ((word & 0xfe000000) == 0xd6000000)
		return through_register(word);

	/* udf, brk and the like. */
	bool traps = word >> 16 == 0 || (word >> 24 == 0xd4 && word != A64_SVC);

	return (struct a64_branch){ .kind = traps ? FLOW_STOP : FLOW_NEXT };
}

static bool is_vector(uint32_t word)
{
	return word >> 26 & 1;
}

/* Modes 1 and 3 change the base, after and before the access. */
static void set_indexing(struct a64_access *access, unsigned mode, int64_t offset)
{
	access->offset = mode == 1 ? 0 : offset;
	access->step = mode & 1 ? offset : 0;
}

static void read_pair(uint32_t word, struct a64_access *access)
{
	unsigned size = word >> 30;
	int bytes = is_vector(word) ? 4 << size : size == 2 ? 8 : 4;

	set_indexing(access, a64_bits(word, 24, 23), a64_signed(word, 21, 15) * bytes);
	access->has_address = size == 2;
	access->count = 2;
}

static void read_single(uint32_t word, struct a64_access *access)
{
	unsigned size = word >> 30, operation = a64_bits(word, 23, 22);
	bool is_scaled = word >> 24 & 1, is_indexed = !is_scaled && word >> 21 & 1;
	bool is_atomic = is_indexed && a64_bits(word, 11, 10) != 2;

	if (is_scaled)
		access->offset = a64_bits(word, 21, 10) << size;
	else if (!is_indexed)
		set_indexing(access, a64_bits(word, 11, 10), a64_signed(word, 20, 12));
	access->is_load = operation || is_atomic;
	access->has_address = size == 3 && !is_indexed;
	/* A prefetch names no register. */
	access->count = size != 3 || operation != 2 || is_atomic;
}

/* ld1, st4 and their kin. */
static void read_structures(uint32_t word, struct a64_access *access)
{
	static const uint8_t vectors[16] = { 4, 0, 4, 0, 3, 0, 3, 1, 2, 0, 2 };

	if (!(word >> 23 & 1))
		return;
	access->step_register = a64_rm(word);
	/* Nobody steps through a stack by single lanes. */
	if (access->step_register == A64_SP && !(word >> 24 & 1))
		access->step = vectors[a64_bits(word, 15, 12)] * (word >> 30 ? 16 : 8);
}

bool a64_access_of(uint32_t word, struct a64_access *access)
{
	if ((word & 0x0a000000) != 0x08000000)
		return false;
	*access = (struct a64_access){ .is_load = word >> 22 & 1,
				       .base = a64_rn(word),
				       .step_register = A64_SP,
				       .registers = { a64_rd(word), a64_bits(word, 14, 10) } };
	switch (a64_bits(word, 29, 28)) {
	case 3:
		read_single(word, access);
		break;
	case 2:
		read_pair(word, access);
		break;
	case 1: /* a literal, or an ordered access */
		access->is_load |= !(word >> 24 & 1);
		access->count = 1;
		break;
	default:
		if (is_vector(word)) {
			read_structures(word, access);
			break;
		}
		/* Exclusive: a store gives its outcome in a register, as a compare-and-swap does.
		 */
		access->registers[1] = a64_rm(word);
		access->registers[0] = access->is_load ? a64_rd(word) : A64_SP;
		access->is_load = true;
		access->count = 2;
	}
	if (is_vector(word))
		access->count = 0;
	return true;
}

bool a64_moves_wide(uint32_t word, uintptr_t *value)
{
	unsigned shift = 16 * a64_bits(word, 22, 21);
	uintptr_t part = (uintptr_t)a64_bits(word, 20, 5) << shift;

	if ((word & 0x1f800000) != 0x12800000)
		return false;
	if (a64_is_movk(word))
		*value = (*value & ~((uintptr_t)0xffff << shift)) | part;
	else
		*value = word >> 30 & 1 ? part : ~part;
	if (!(word >> 31))
		*value = (uint32_t)*value;
	return true;
}

/* A rotated run of ones, repeated. */
uint64_t a64_bitmask(uint32_t word)
{
	unsigned ones = a64_bits(word, 15, 10);
	unsigned size = 1U << (31 - __builtin_clz(a64_bits(word, 22, 22) << 6 | (~ones & 63) | 1));
	uint64_t mask = UINT64_MAX >> (63 - (ones & (size - 1)));
	unsigned rotation = a64_bits(word, 21, 16);

	for (; size < 64; size *= 2)
		mask |= mask << size;
	return mask >> rotation | mask << (-rotation & 63);
}
