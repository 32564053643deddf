#include "walker/native/prologue.h"

#include "platform/arch/effect.h"
#include "platform/arch/emulate.h"

enum {
	MAX_SLOTS = 64,
	MAX_INSTRUCTIONS = 1024,
	MAX_BEFORE_SAVE = 64, /* instructions of a function before it saves its return address */
	MAX_CANDIDATES = 8,
	MAX_PLT_PREFIX = 1, /* instructions before its adrp */
};

/* Every function that makes a call saves the frame pointer, so a caller's is never in doubt for
 * long. */
uintptr_t prologue_find_fp(struct guard *guard, uintptr_t function, const struct frame *frame)
{
	(void)guard, (void)function, (void)frame;
	return 0;
}

/* The function that a call or a jump to `target` reaches, through a PLT if need be. */
static uintptr_t past_plt(struct guard *guard, uintptr_t target)
{
	struct a64_access load;
	uintptr_t page;

	for (uintptr_t at = target; at <= target + MAX_PLT_PREFIX * A64_SIZE; at += A64_SIZE)
		if (a64_forms_address(code_at(guard, at), at, &page) &&
		    a64_access_of(code_at(guard, at + A64_SIZE), &load) && load.base == A64_X16 &&
		    load.registers[0] == A64_X17)
			return guard_read(guard, page + (uintptr_t)load.offset).value;
	return target;
}

/* The function that the call before `pc` reaches. Zero if unknown. */
static uintptr_t callee_before(struct guard *guard, uintptr_t pc)
{
	uintptr_t target;

	return code_follows_direct_call(guard, pc, &target) ? past_plt(guard, target) : 0;
}

static struct effect effect_at(struct guard *guard, uintptr_t pc)
{
	const uint32_t code[FLOW_WINDOW / A64_SIZE] = { code_at(guard, pc) };

	return effect_of((const uint8_t *)code);
}

/* How far above sp the instruction saves the return address, or -1. */
static int32_t return_saved_at(const struct effect *effect)
{
	for (unsigned i = 0; i < effect->save_count; i++)
		if (effect->saves[i].column == COLUMN_RETURN)
			return effect->saves[i].offset;
	return -1;
}

/* Follows the code from `pc`, through tail calls, to where it saves the return address. Zero if it
 * calls or returns first, as it does after a jump within a function that has a frame. */
static uintptr_t find_save(struct guard *guard, uintptr_t pc)
{
	for (int i = 0; i < MAX_BEFORE_SAVE; i++) {
		struct a64_branch branch = a64_branch_of(code_at(guard, pc));
		struct effect effect = effect_at(guard, pc);

		if (return_saved_at(&effect) >= 0)
			return pc;
		if (branch.kind == FLOW_JUMP && branch.is_direct)
			pc = past_plt(guard, pc + (uintptr_t)branch.distance);
		else if (branch.kind == FLOW_CALL || branch.kind >= FLOW_JUMP)
			return 0;
		else
			pc += A64_SIZE;
	}
	return 0;
}

/* A function that was called, and those that it may have left its return address to. */
struct candidates {
	uintptr_t starts[MAX_CANDIDATES];
	unsigned count;
	bool has_overflowed;
};

static void add_candidate(struct candidates *all, uintptr_t start)
{
	for (unsigned i = 0; i < all->count; i++)
		if (all->starts[i] == start)
			return;
	if (all->count == MAX_CANDIDATES)
		all->has_overflowed = true;
	else
		all->starts[all->count++] = start;
}

/* Adds the functions that the one at `start` makes tail calls to. It ends at the first jump or
 * return that no branch passes. Returns whether it saves the return address itself. */
static bool add_tail_calls(struct guard *guard, uintptr_t start, struct candidates *all)
{
	uintptr_t furthest = start, save;
	bool has_frame = false;

	for (uintptr_t pc = start; pc < start + MAX_INSTRUCTIONS * A64_SIZE; pc += A64_SIZE) {
		struct a64_branch branch = a64_branch_of(code_at(guard, pc));
		struct effect effect = effect_at(guard, pc);
		uintptr_t target = pc + (uintptr_t)branch.distance;

		/* A second one is the next function's, after a call that never returns. */
		if (return_saved_at(&effect) >= 0 && has_frame)
			break;
		has_frame |= return_saved_at(&effect) >= 0;
		if (branch.kind == FLOW_BRANCH && target > furthest)
			furthest = target;
		if (branch.kind == FLOW_JUMP && branch.is_direct &&
		    (save = find_save(guard, past_plt(guard, target))))
			add_candidate(all, save);
		if (branch.kind >= FLOW_JUMP && pc >= furthest)
			break;
	}
	return has_frame;
}

/* Where `caller` goes on after it calls `leaf`, if its prologue keeps its own return address
 * `offset` bytes above sp. Else zero. */
static uintptr_t return_into(struct guard *guard, uintptr_t caller, uintptr_t leaf, int32_t offset)
{
	int32_t saved_at = -1;

	for (uintptr_t pc = caller; pc < caller + MAX_INSTRUCTIONS * A64_SIZE; pc += A64_SIZE) {
		struct effect effect = effect_at(guard, pc);

		if (saved_at >= 0 && effect.growth > 0)
			saved_at += effect.growth;
		if (return_saved_at(&effect) >= 0) {
			/* The next function's. */
			if (saved_at >= 0)
				return 0;
			saved_at = return_saved_at(&effect);
		}
		if (!code_at(guard, pc) || effect.loses_sp || effect.growth_by_constant)
			return 0;
		if (saved_at == offset && callee_before(guard, pc + A64_SIZE) == leaf)
			return pc + A64_SIZE;
	}
	return 0;
}

/* As return_into, for `called` and all that it reaches by tail calls. Zero if two of them fit. */
static uintptr_t only_return_into(struct guard *guard, uintptr_t called, uintptr_t leaf,
				  int32_t offset)
{
	struct candidates all = { .starts = { called }, .count = 1 };
	uintptr_t found = 0;

	for (unsigned i = 0; i < all.count; i++) {
		uintptr_t pc = add_tail_calls(guard, all.starts[i], &all)
				       ? return_into(guard, all.starts[i], leaf, offset)
				       : 0;

		if (pc && found && pc != found)
			return 0;
		found = pc ?: found;
	}
	return all.has_overflowed ? 0 : found;
}

/* Its caller's own return address is on the stack, and names the caller. */
uintptr_t prologue_find_return(struct guard *guard, uintptr_t function, uintptr_t callers_sp)
{
	for (int32_t offset = 0; offset < MAX_SLOTS * (int32_t)sizeof(uintptr_t);
	     offset += sizeof(uintptr_t)) {
		uintptr_t caller = callee_before(
			guard, arch_code_address(guard_read(guard, callers_sp + offset).value));
		uintptr_t pc = caller ? only_return_into(guard, caller, function, offset) : 0;

		if (pc)
			return pc;
	}
	return 0;
}
