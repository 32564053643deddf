#include "platform/arch/effect.h"

#include "platform/arch/aarch64/decode.h"

#include <string.h>

/* How GCC makes and drops a large frame. */
#define SUB_SP_X12 UINT32_C(0xcb2c63ff)
#define ADD_SP_X12 UINT32_C(0x8b2c63ff)
#define MOVZ_X12 UINT32_C(0xd280000c)

static struct effect access_effect(const struct a64_access *access)
{
	struct effect effect = { .growth = (int32_t)-access->step,
				 .loses_sp = access->step_register != A64_SP };

	for (unsigned i = 0; access->has_address && i < access->count; i++) {
		unsigned name = access->registers[i];

		if (access->is_load) {
			effect.restores_fp |= name == A64_FP;
		} else if (name != A64_SP) {
			effect.saves[effect.save_count].column = column_of(name);
			effect.saves[effect.save_count++].offset =
				(int32_t)(access->offset - access->step + 8 * (int64_t)i);
		}
	}
	return effect;
}

struct effect effect_of(const uint8_t code[FLOW_WINDOW])
{
	struct a64_access access;
	int64_t amount;
	uint32_t word;

	memcpy(&word, code, sizeof(word));

	unsigned to = a64_rd(word), from = a64_rn(word);

	if (word == SUB_SP_X12 || word == ADD_SP_X12)
		return (struct effect){ .growth_by_constant = word == SUB_SP_X12 ? 1 : -1 };
	if ((word & 0xffe0001f) == MOVZ_X12)
		return (struct effect){ .constant = (int32_t)a64_bits(word, 20, 5) };
	if (a64_access_of(word, &access))
		return access.base == A64_SP ? access_effect(&access) : (struct effect){ 0 };
	if (!a64_adds_constant(word, &amount))
		/* A sum with a register, or a mask, that sets no flags. */
		return (struct effect){ .loses_sp = to == A64_SP &&
						    ((word & 0xbfe00000) == 0x8b200000 ||
						     (word & 0xff800000) == 0x92000000) };
	if (to != A64_SP)
		return (struct effect){ .sets_fp = to == A64_FP && from == A64_SP,
					.fp_offset = (int32_t)amount };
	if (from != A64_SP && from != A64_FP)
		return (struct effect){ .loses_sp = true };
	return (struct effect){ .sp_from_fp = from == A64_FP, .growth = (int32_t)-amount };
}
