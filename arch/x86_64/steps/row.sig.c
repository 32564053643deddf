#include "walker/native/row.h"

#include "arch/hot.h"
#include "walker/native/expression.h"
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

/* Where a register other than rsp, rbp and rip is kept, or zero. */
static uintptr_t register_address(const struct native_cursor *cursor, const struct frame *frame,
				  uint64_t dwarf)
{
	static const uint8_t in_context[] = { REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
					      REG_RBP, REG_RSP, REG_R8,	 REG_R9,  REG_R10, REG_R11,
					      REG_R12, REG_R13, REG_R14, REG_R15 };
	enum column column = column_of(dwarf);

	if (frame->registers)
		return dwarf < DWARF_RIP ? (uintptr_t)&frame->registers[in_context[dwarf]] : 0;
	return column < COLUMN_RBP && cursor->saved_for == frame->sp ? cursor->saved_at[column] : 0;
}

static bool load_saved(struct guard *guard, uintptr_t address, uintptr_t *value)
{
	return address != 0 && guard_load(guard, address, value);
}

bool row_read_register(const struct native_cursor *cursor, const struct frame *frame,
		       uint64_t dwarf, uintptr_t *value)
{
	if (dwarf == DWARF_RSP)
		*value = frame->sp;
	else if (dwarf == DWARF_RBP)
		*value = frame->fp;
	else if (dwarf == DWARF_RIP)
		*value = frame->pc;
	else
		return load_saved(cursor->guard, register_address(cursor, frame, dwarf), value);
	return true;
}

/* Only an interrupted frame can be empty: vfork holds its return address in a register. */
static bool leads_upwards(const struct frame *frame, const struct frame *caller)
{
	return caller->sp > frame->sp || (caller->sp == frame->sp && frame->registers);
}

static bool was_overtaken_by_landing(struct native_cursor *cursor, struct frame *frame,
				     uint32_t cfa_register)
{
	return cursor->landing_sp && cfa_register == DWARF_RBP &&
	       landing_skip_lost_frames(cursor, frame);
}

void row_start_tracking(struct native_cursor *cursor, const greg_t *registers)
{
	for (enum column column = 0; column < COLUMN_RBP; column++) {
		int index = column == COLUMN_RBX ? REG_RBX : REG_R12 + (int)column - COLUMN_R12;

		cursor->saved_at[column] = registers ? (uintptr_t)&registers[index] : 0;
	}
}

EVERY_SAMPLE enum native_step rule_apply(struct rule rule, struct native_cursor *cursor,
					 struct frame *frame)
{
	struct frame caller = { .fp = frame->fp };

	if (rule.is_root)
		return NATIVE_ROOT;
	if (was_overtaken_by_landing(cursor, frame, rule.cfa_register))
		return NATIVE_STEPPED;
	if (!row_read_register(cursor, frame, rule.cfa_register, &caller.sp))
		return NATIVE_NO_RULE;
	caller.sp += (uintptr_t)rule.cfa_offset;

	uintptr_t top = caller.sp - WORD, fp_slot = rule.slots >> 4 * COLUMN_RBP;

	if (!leads_upwards(frame, &caller) || !guard_load(cursor->guard, top, &caller.pc) ||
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

/* A row at work on one frame. */
struct unwinding {
	const struct row *row;
	const struct native_cursor *cursor;
	const struct frame *frame;
	uintptr_t cfa;
};

static bool evaluate(const struct unwinding *step, int32_t distance, uintptr_t *value)
{
	return expression_evaluate(step->cursor, step->frame,
				   step->row->origin + (uintptr_t)distance, step->cfa, value);
}

/* Where the caller's value of a register is kept, or zero. */
static uintptr_t saved_address(const struct unwinding *step, enum column column)
{
	struct saved saved = step->row->state.saved[column];
	uintptr_t address;

	switch (saved.where) {
	case SAME_VALUE:
		return register_address(step->cursor, step->frame, column_register(column));
	case IN_REGISTER:
		return register_address(step->cursor, step->frame, (uint64_t)saved.operand);
	case AT_CFA_OFFSET:
		return step->cfa + (uintptr_t)saved.operand;
	case AT_EXPRESSION:
		return evaluate(step, saved.operand, &address) ? address : 0;
	default:
		return 0;
	}
}

/* Leaves `value` alone if the row does not mention the register. */
static bool restore(const struct unwinding *step, enum column column, uintptr_t *value)
{
	struct saved saved = step->row->state.saved[column];

	switch (saved.where) {
	case SAME_VALUE:
		return column != COLUMN_RIP;
	case UNDEFINED:
		*value = 0;
		return true;
	case IS_CFA_OFFSET:
		*value = step->cfa + (uintptr_t)saved.operand;
		return true;
	case IS_EXPRESSION:
		return evaluate(step, saved.operand, value);
	case IN_REGISTER:
		return row_read_register(step->cursor, step->frame, (uint64_t)saved.operand, value);
	default:
		return load_saved(step->cursor->guard, saved_address(step, column), value);
	}
}

/* The kernel left a ucontext_t on top of the stack. What it interrupted may be on another stack. */
enum native_step row_leave_signal_frame(struct guard *guard, struct frame *frame)
{
	uintptr_t registers = frame->sp + offsetof(ucontext_t, uc_mcontext.gregs), ignored;
	struct frame interrupted = { .registers = (const greg_t *)registers };

	if (registers % WORD || !guard_load(guard, registers, &ignored) ||
	    !guard_load(guard, registers + (NGREG - 1) * WORD, &ignored) ||
	    !guard_load(guard, registers + REG_RIP * WORD, &interrupted.pc) ||
	    !guard_load(guard, registers + REG_RSP * WORD, &interrupted.sp) ||
	    !guard_load(guard, registers + REG_RBP * WORD, &interrupted.fp))
		return NATIVE_BAD_STACK;
	*frame = interrupted;
	return NATIVE_STEPPED;
}

enum native_step row_apply(const struct row *row, struct native_cursor *cursor, struct frame *frame)
{
	const struct row_state *state = &row->state;
	struct unwinding step = { .row = row, .cursor = cursor, .frame = frame };
	uintptr_t base, saved_at[COLUMN_RBP];

	if (row->is_signal_frame)
		return row_leave_signal_frame(cursor->guard, frame);
	if (state->saved[COLUMN_RIP].where == UNDEFINED)
		return NATIVE_ROOT;
	if (!state->cfa_expression && was_overtaken_by_landing(cursor, frame, state->cfa_register))
		return NATIVE_STEPPED;
	if (state->cfa_expression ? !evaluate(&step, state->cfa_expression, &base)
				  : !row_read_register(cursor, frame, state->cfa_register, &base))
		return NATIVE_NO_RULE;
	step.cfa = state->cfa_expression ? base : base + (uintptr_t)state->cfa_offset;

	struct frame caller = { .sp = step.cfa, .fp = frame->fp };

	if (!restore(&step, COLUMN_RIP, &caller.pc) || !restore(&step, COLUMN_RSP, &caller.sp) ||
	    !restore(&step, COLUMN_RBP, &caller.fp) || !leads_upwards(frame, &caller))
		return NATIVE_BAD_STACK;

	bool is_landing = row->lands_exceptions && landing_correct(cursor, frame, &caller);

	for (enum column column = 0; column < COLUMN_RBP; column++)
		saved_at[column] = is_landing ? 0 : saved_address(&step, column);
	for (enum column column = 0; column < COLUMN_RBP; column++)
		cursor->saved_at[column] = saved_at[column];
	cursor->saved_for = caller.sp;
	*frame = caller;
	return NATIVE_STEPPED;
}
