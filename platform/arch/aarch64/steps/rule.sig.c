#include "walker/native/row.h"

#include "platform/arch/hot.h"

enum {
	WORD = sizeof(uintptr_t),
	MAX_SLOT = (1 << RULE_SLOT_BITS) - 1,
};

/* The rules of glibc's _dl_runtime_resolve leave out the two words that the PLT has pushed, of
 * which the second is the return address. Returns how far the CFA is short of the caller's sp. */
static int64_t shortfall_of(const struct row_state *state)
{
	struct saved returned = state->saved[COLUMN_RETURN];

	return returned.where == AT_CFA_OFFSET && returned.operand == WORD ? 2 * WORD : 0;
}

bool row_pack(const struct row *row, struct rule *rule)
{
	const struct row_state *state = &row->state;
	int32_t lowest = 0;
	uint32_t slots = 0;

	if (state->saved[COLUMN_RETURN].where == UNDEFINED) {
		*rule = (struct rule){ .is_root = true };
		return true;
	}
	if (row->is_signal_frame || row->lands_exceptions || state->cfa_expression ||
	    state->cfa_register > DWARF_SP || state->saved[COLUMN_SP].where != SAME_VALUE)
		return false;
	for (enum column column = 0; column < COLUMN_SP; column++)
		if (state->saved[column].where == AT_CFA_OFFSET &&
		    state->saved[column].operand < lowest)
			lowest = state->saved[column].operand;
	for (enum column column = 0; column < COLUMN_SP; column++) {
		struct saved saved = state->saved[column];
		int64_t slot = ((int64_t)saved.operand - lowest) / WORD + 1;

		if (saved.where == SAME_VALUE)
			continue;
		if (saved.where != AT_CFA_OFFSET || saved.operand % WORD || slot > MAX_SLOT)
			return false;
		slots |= (uint32_t)slot << RULE_SLOT_BITS * column;
	}

	int64_t cfa_offset = state->cfa_offset + shortfall_of(state);
	int64_t words_below = (shortfall_of(state) - lowest) / WORD;

	*rule = (struct rule){ .cfa_offset = cfa_offset,
			       .cfa_register = state->cfa_register,
			       .lowest = (uint64_t)words_below,
			       .slots = slots };
	return rule->cfa_offset == cfa_offset && rule->lowest == words_below;
}

/* Zero if the register is unchanged. */
static uintptr_t slot_address(struct rule rule, uintptr_t cfa, enum column column)
{
	uintptr_t slot = rule.slots >> RULE_SLOT_BITS * column & MAX_SLOT;

	return slot ? cfa + (slot - 1 - rule.lowest) * WORD : 0;
}

EVERY_SAMPLE enum native_step rule_apply(struct rule rule, struct native_cursor *cursor,
					 struct frame *frame)
{
	struct frame caller = { .sp = frame->sp, .fp = frame->fp };

	if (rule.is_root)
		return NATIVE_ROOT;
	if (rule.cfa_register != DWARF_SP &&
	    !row_read_register(cursor, frame, rule.cfa_register, &caller.sp))
		return NATIVE_NO_RULE;
	caller.sp += (uintptr_t)rule.cfa_offset;

	uintptr_t fp_at = slot_address(rule, caller.sp, COLUMN_FP);
	uintptr_t pc_at = slot_address(rule, caller.sp, COLUMN_RETURN);

	if (!pc_at && frame->registers)
		pc_at = (uintptr_t)&frame->registers[A64_LR];
	if (!pc_at || !row_leads_upwards(frame, &caller) ||
	    !guard_load(cursor->guard, pc_at, &caller.pc) ||
	    (fp_at && !guard_load(cursor->guard, fp_at, &caller.fp)))
		return NATIVE_BAD_STACK;
	caller.pc = arch_code_address(caller.pc);

	if (frame->registers || cursor->saved_for != frame->sp)
		row_start_tracking(cursor, frame->registers);
	for (enum column column = 0; column < COLUMN_FP; column++)
		cursor->saved_at[column] =
			slot_address(rule, caller.sp, column) ?: cursor->saved_at[column];
	cursor->saved_for = caller.sp;
	*frame = caller;
	return NATIVE_STEPPED;
}
