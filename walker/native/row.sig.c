#include "walker/native/row.h"

#include "walker/native/expression.h"
#include "walker/native/landing.h"

enum {
	WORD = sizeof(uintptr_t)
};

/* Where a register other than sp, fp and pc is kept, or zero. */
static uintptr_t register_address(const struct native_cursor *cursor, const struct frame *frame,
				  uint64_t dwarf)
{
	enum column column = column_of(dwarf);
	int index = dwarf_saved_as(dwarf);

	if (frame->registers)
		return index < 0 ? 0 : (uintptr_t)&frame->registers[index];
	return column < COLUMN_FP && cursor->saved_for == frame->sp ? cursor->saved_at[column] : 0;
}

static bool load_saved(struct guard *guard, uintptr_t address, uintptr_t *value)
{
	return address != 0 && guard_load(guard, address, value);
}

bool row_read_register(const struct native_cursor *cursor, const struct frame *frame,
		       uint64_t dwarf, uintptr_t *value)
{
	if (dwarf == DWARF_SP)
		*value = frame->sp;
	else if (dwarf == DWARF_FP)
		*value = frame->fp;
	else if (dwarf == DWARF_PC)
		*value = frame->pc;
	else
		return load_saved(cursor->guard, register_address(cursor, frame, dwarf), value);
	return true;
}

void row_start_tracking(struct native_cursor *cursor, const saved_register *registers)
{
	for (enum column column = 0; column < COLUMN_FP; column++)
		cursor->saved_at[column] =
			registers ? (uintptr_t)&registers[dwarf_saved_as(column_register(column))]
				  : 0;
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
		/* Where calls leave the return address in a register, it may still be there. */
		return column != COLUMN_RETURN ||
		       load_saved(step->cursor->guard, saved_address(step, column), value);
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
	uintptr_t registers = frame->sp + SIGNAL_CONTEXT_AT + CONTEXT_REGISTERS_AT, ignored;
	struct frame interrupted = { .registers = (const saved_register *)registers };

	if (registers % WORD || !guard_load(guard, registers, &ignored) ||
	    !guard_load(guard, registers + (SAVED_REGISTERS - 1) * WORD, &ignored) ||
	    !guard_load(guard, registers + SAVED_PC * WORD, &interrupted.pc) ||
	    !guard_load(guard, registers + SAVED_SP * WORD, &interrupted.sp) ||
	    !guard_load(guard, registers + SAVED_FP * WORD, &interrupted.fp))
		return NATIVE_BAD_STACK;
	*frame = interrupted;
	return NATIVE_STEPPED;
}

enum native_step row_apply(const struct row *row, struct native_cursor *cursor, struct frame *frame)
{
	const struct row_state *state = &row->state;
	struct unwinding step = { .row = row, .cursor = cursor, .frame = frame };
	uintptr_t base, saved_at[COLUMN_FP];

	if (row->is_signal_frame)
		return row_leave_signal_frame(cursor->guard, frame);
	if (state->saved[COLUMN_RETURN].where == UNDEFINED)
		return NATIVE_ROOT;
	if (!state->cfa_expression && landing_has_overtaken(cursor, frame, state->cfa_register))
		return NATIVE_STEPPED;
	if (state->cfa_expression ? !evaluate(&step, state->cfa_expression, &base)
				  : !row_read_register(cursor, frame, state->cfa_register, &base))
		return NATIVE_NO_RULE;
	step.cfa = state->cfa_expression ? base : base + (uintptr_t)state->cfa_offset;

	struct frame caller = { .sp = step.cfa, .fp = frame->fp };

	if (!restore(&step, COLUMN_RETURN, &caller.pc) || !restore(&step, COLUMN_SP, &caller.sp) ||
	    !restore(&step, COLUMN_FP, &caller.fp) || !row_leads_upwards(frame, &caller))
		return NATIVE_BAD_STACK;
	caller.pc = arch_code_address(caller.pc);

	bool is_landing = row->lands_exceptions && landing_correct(cursor, frame, &caller);

	for (enum column column = 0; column < COLUMN_FP; column++)
		saved_at[column] = is_landing ? 0 : saved_address(&step, column);
	for (enum column column = 0; column < COLUMN_FP; column++)
		cursor->saved_at[column] = saved_at[column];
	cursor->saved_for = caller.sp;
	*frame = caller;
	return NATIVE_STEPPED;
}
