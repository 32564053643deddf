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
	uintptr_t index_entry; /* the function's entry in .eh_frame_hdr */
	bool is_signal_frame;
	bool lands_exceptions; /* see landing.h */
	struct row_state state;
};

/* The return address is just below the CFA. */
struct rule {
	int32_t cfa_offset;
	uint32_t cfa_register : 7, is_root : 1;
	/* A nibble for each column up to COLUMN_FP: zero if it is unchanged, else the register is
	 * that many words below the return address. */
      uint32_t slots : 24;
};

static inline bool rule_equals(struct rule a, struct rule b)
{
	return a.cfa_offset == b.cfa_offset && a.cfa_register == b.cfa_register &&
	       a.is_root == b.is_root && a.slots == b.slots;
}

/* Context: signal, for all that follows. */

/* False if the row says more than a rule can. */
bool row_pack(const struct row *row, struct rule *rule);

/* These three turn `frame` into its caller, or leave it alone and say why not. */
enum native_step rule_apply(struct rule rule, struct native_cursor *cursor, struct frame *frame);
enum native_step row_apply(const struct row *row, struct native_cursor *cursor,
			   struct frame *frame);
enum native_step row_leave_signal_frame(struct guard *guard, struct frame *frame);

/* Sets saved_at for a frame that no native step led to. Without `registers`, nothing is known. */
void row_start_tracking(struct native_cursor *cursor, const saved_register *registers);

/* False if the register's value in this frame is lost. */
bool row_read_register(const struct native_cursor *cursor, const struct frame *frame,
		       uint64_t dwarf, uintptr_t *value);
