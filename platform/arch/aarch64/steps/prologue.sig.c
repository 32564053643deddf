#include "walker/native/prologue.h"

#include "platform/arch/effect.h"
#include "platform/arch/emulate.h"

enum {
	MAX_SLOTS = 64,
	MAX_INSTRUCTIONS = 1024,
	MAX_PLT_PREFIX = 1, /* instructions before its adrp */
};

/* Every function that makes a call saves the frame pointer, so a caller's is never in doubt for
 * long. */
uintptr_t prologue_find_fp(struct guard *guard, uintptr_t function, const struct frame *frame)
{
	(void)guard, (void)function, (void)frame;
	return 0;
}

/* The function that the call before `pc` reaches, through a PLT if need be. Zero if unknown. */
static uintptr_t callee_before(struct guard *guard, uintptr_t pc)
{
	struct a64_access load;
	uintptr_t target, page;

	if (!code_follows_direct_call(guard, pc, &target))
		return 0;
	for (uintptr_t at = target; at <= target + MAX_PLT_PREFIX * A64_SIZE; at += A64_SIZE)
		if (a64_forms_address(code_at(guard, at), at, &page) &&
		    a64_access_of(code_at(guard, at + A64_SIZE), &load) && load.base == A64_X16 &&
		    load.registers[0] == A64_X17)
			return guard_read(guard, page + (uintptr_t)load.offset).value;
	return target;
}

/* Where `caller` goes on after it calls `leaf`, if its prologue keeps its own return address
 * `offset` bytes above sp. Else zero. */
static uintptr_t return_into(struct guard *guard, uintptr_t caller, uintptr_t leaf, int32_t offset)
{
	int32_t saved_at = -1;

	for (uintptr_t pc = caller; pc < caller + MAX_INSTRUCTIONS * A64_SIZE; pc += A64_SIZE) {
		const uint32_t code[FLOW_WINDOW / A64_SIZE] = { code_at(guard, pc) };
		struct effect effect = effect_of((const uint8_t *)code);

		if (saved_at >= 0 && effect.growth > 0)
			saved_at += effect.growth;
		for (unsigned i = 0; i < effect.save_count; i++) {
			if (effect.saves[i].column != COLUMN_RETURN)
				continue;
			/* The next function's. */
			if (saved_at >= 0)
				return 0;
			saved_at = effect.saves[i].offset;
		}
		if (!code[0] || effect.loses_sp || effect.growth_by_constant)
			return 0;
		if (saved_at == offset && callee_before(guard, pc + A64_SIZE) == leaf)
			return pc + A64_SIZE;
	}
	return 0;
}

/* Its caller's own return address is on the stack, and names the caller. */
uintptr_t prologue_find_return(struct guard *guard, uintptr_t function, uintptr_t callers_sp)
{
	for (int32_t offset = 0; offset < MAX_SLOTS * (int32_t)sizeof(uintptr_t);
	     offset += sizeof(uintptr_t)) {
		uintptr_t caller = callee_before(
			guard, arch_code_address(guard_read(guard, callers_sp + offset).value));
		uintptr_t pc = caller ? return_into(guard, caller, function, offset) : 0;

		if (pc)
			return pc;
	}
	return 0;
}
