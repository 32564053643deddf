/* row.h - how to get from a frame to its caller, over a range of instructions.
 *
 * A row is whatever .eh_frame can say. A rule is the common kind of row, packed into a word. */
#pragma once

#include "walker/native.h"

/* The CFA, or canonical frame address, is the caller's sp before its call. */
enum whereabouts {
	SAME_VALUE,
	UNDEFINED,
	AT_CFA_OFFSET,
	IS_CFA_OFFSET,
	IN_REGISTER,
	AT_EXPRESSION,
	IS_EXPRESSION,
};

struct saved {
	enum whereabouts where;
	int32_t operand; /* an offset, a register, or an expression's distance from row.origin */
};

struct row_state {
	int32_t cfa_offset;
	int32_t cfa_expression; /* its distance from row.origin; zero if there is none */
	uint32_t cfa_register;
	struct saved saved[COLUMN_COUNT];
};

struct row {
	uintptr_t start, end, origin;
	uintptr_t function;
	uintptr_t index_entry; /* the function's entry in .eh_frame_hdr; zero for .debug_frame */
	bool is_signal_frame;
	bool lands_exceptions; /* see landing.h */
	struct row_state state;
};

static inline bool rule_equals(struct rule a, struct rule b)
{
	_Static_assert(sizeof(a) == sizeof(uint64_t), "its fields fill one word");
	return __builtin_memcmp(&a, &b, sizeof(a)) == 0;
}

/* Context: signal, for all that follows. */

/* False if the row says more than a rule can. */
bool row_pack(const struct row *row, struct rule *rule);

/* These three turn `frame` into its caller, or leave it alone and say why not. */
enum native_step rule_apply(struct rule rule, struct native_cursor *cursor, struct frame *frame);
enum native_step row_apply(const struct row *row, struct native_cursor *cursor,
			   struct frame *frame);
enum native_step row_leave_signal_frame(struct guard *guard, struct frame *frame);

/* Only an interrupted frame can be empty: it may hold its return address in a register. */
static inline bool row_leads_upwards(const struct frame *frame, const struct frame *caller)
{
	return caller->sp > frame->sp || (caller->sp == frame->sp && frame->registers);
}

/* Sets saved_at for a frame that no native step led to. Without `registers`, nothing is known. */
void row_start_tracking(struct native_cursor *cursor, const saved_register *registers);

/* False if the register's value in this frame is lost. */
bool row_read_register(const struct native_cursor *cursor, const struct frame *frame,
		       uint64_t dwarf, uintptr_t *value);
