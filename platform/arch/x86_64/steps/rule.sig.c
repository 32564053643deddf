#include "walker/native/row.h"

#include "platform/arch/hot.h"
#include "walker/native/landing.h"

enum {
	WORD = sizeof(uintptr_t)
};

bool row_pack(const struct row *row, struct rule *rule)
{
	const struct row_state *state = &row->state;
	struct saved return_address = state->saved[COLUMN_RIP];

	if (return_address.where == UNDEFINED) {
		*rule = (struct rule){ .is_root = true };
		return true;
	}
	if (row->is_signal_frame || row->lands_exceptions || state->cfa_expression ||
	    state->cfa_register >= DWARF_RIP || return_address.where != AT_CFA_OFFSET ||
	    return_address.operand != -WORD || state->saved[COLUMN_RSP].where != SAME_VALUE)
		return false;

	uint32_t slots = 0;

	for (enum column column = 0; column <= COLUMN_RBP; column++) {
		struct saved saved = state->saved[column];
		int32_t slot = -(saved.operand / WORD) - 1;

		if (saved.where == SAME_VALUE)
			continue;
		if (saved.where != AT_CFA_OFFSET || saved.operand % WORD || slot < 1 || slot > 15)
			return false;
		slots |= (uint32_t)slot << 4 * column;
	}
	*rule = (struct rule){ .cfa_offset = state->cfa_offset,
			       .cfa_register = state->cfa_register,
			       .slots = slots };
	return true;
}

EVERY_SAMPLE enum native_step rule_apply(struct rule rule, struct native_cursor *cursor,
					 struct frame *frame)
{
	struct frame caller = { .fp = frame->fp };

	if (rule.is_root)
		return NATIVE_ROOT;
	if (landing_has_overtaken(cursor, frame, rule.cfa_register))
		return NATIVE_STEPPED;
	caller.sp = rule.cfa_register == DWARF_RSP ? frame->sp : frame->fp;
	if (rule.cfa_register != DWARF_RSP && rule.cfa_register != DWARF_RBP &&
	    !row_read_register(cursor, frame, rule.cfa_register, &caller.sp))
		return NATIVE_NO_RULE;
	caller.sp += (uintptr_t)rule.cfa_offset;

	uintptr_t top = caller.sp - WORD, fp_slot = rule.slots >> 4 * COLUMN_RBP;

	if (!row_leads_upwards(frame, &caller) || !guard_load(cursor->guard, top, &caller.pc) ||
	    (fp_slot && !guard_load(cursor->guard, top - fp_slot * WORD, &caller.fp)))
		return NATIVE_BAD_STACK;

	if (frame->registers || cursor->saved_for != frame->sp)
		row_start_tracking(cursor, frame->registers);
	for (enum column column = 0; column < COLUMN_RBP; column++) {
		uintptr_t slot = rule.slots >> 4 * column & 15;

		cursor->saved_at[column] = slot ? top - slot * WORD : cursor->saved_at[column];
	}
	cursor->saved_for = caller.sp;
	*frame = caller;
	return NATIVE_STEPPED;
}
