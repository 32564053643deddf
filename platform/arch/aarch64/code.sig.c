#include "platform/arch/aarch64/code.h"

#include <string.h>

#define ISB UINT32_C(0xd5033fdf)
#define BR_SCRATCH UINT32_C(0xd61f0100)
#define MOV_SP_SCRATCH UINT32_C(0x9100011f)
/* ldr x8, the word after the next instruction. */
#define TRAMPOLINE_LOAD UINT32_C(0x58000048)

enum {
	MAX_MOVES = 4,	  /* that make one constant */
	MAX_STUB_SIZE = 8 /* instructions */
};

static uintptr_t moved_constant(struct guard *guard, uintptr_t end, unsigned name)
{
	uintptr_t at = end - A64_SIZE, value = 0;

	while (end - at < MAX_MOVES * A64_SIZE && a64_is_movk(code_at(guard, at)))
		at -= A64_SIZE;
	if (a64_is_movk(code_at(guard, at)))
		return 0;
	for (; at < end; at += A64_SIZE)
		if (a64_rd(code_at(guard, at)) != name ||
		    !a64_moves_wide(code_at(guard, at), &value))
			return 0;
	return value;
}

uintptr_t code_target(struct guard *guard, uintptr_t pc)
{
	struct a64_branch branch = a64_branch_of(code_at(guard, pc));

	if (branch.is_direct)
		return pc + branch.distance;

	uint32_t last = code_at(guard, pc - A64_SIZE), first = code_at(guard, pc - 2 * A64_SIZE);
	uintptr_t page;
	int64_t offset;

	if (a64_rd(last) != branch.through)
		return 0;
	if (last == TRAMPOLINE_LOAD)
		return guard_read(guard, pc + A64_SIZE).value;
	if (a64_adds_constant(last, &offset) && a64_rn(last) == a64_rd(first) &&
	    a64_forms_address(first, pc - 2 * A64_SIZE, &page))
		return page + offset;
	return moved_constant(guard, pc, branch.through);
}

bool code_follows_call(struct guard *guard, uintptr_t address, uintptr_t *target)
{
	*target = 0;
	if (address % A64_SIZE || !code_calls_away(guard, address - A64_SIZE))
		return false;
	*target = code_target(guard, address - A64_SIZE);
	if (*target && code_at(guard, *target) == TRAMPOLINE_LOAD)
		*target = code_target(guard, *target + A64_SIZE);
	return true;
}

/* isb; mov x12, method; mov x8, adapter; br x8. If the adapter is near, a b ends it instead. */
bool code_is_static_call_stub(struct guard *guard, uintptr_t pc)
{
	uint32_t word = code_at(guard, pc);

	if (word == TRAMPOLINE_LOAD ||
	    (word == BR_SCRATCH && code_at(guard, pc - A64_SIZE) == TRAMPOLINE_LOAD))
		return true;
	for (unsigned back = 0; word != ISB; word = code_at(guard, pc -= A64_SIZE))
		if (back++ == MAX_STUB_SIZE ||
		    !(a64_moves_wide(word, &(uintptr_t){ 0 }) ||
		      (back == 1 && a64_branch_of(word).kind == FLOW_JUMP)))
			return false;
	word = code_at(guard, pc + A64_SIZE);
	return a64_moves_wide(word, &(uintptr_t){ 0 }) && a64_rd(word) == A64_METHOD;
}

/* ldr x8, [x28, offset]; mov sp, x8 */
int code_loads_sp_from_thread(const void *code)
{
	uint32_t words[2];
	struct a64_access load;

	memcpy(words, code, sizeof(words));
	return a64_access_of(words[0], &load) && load.has_address && load.base == A64_THREAD &&
			       words[1] == MOV_SP_SCRATCH
		       ? (int)load.offset
		       : -1;
}
