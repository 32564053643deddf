#include "walker/native/landing.h"

#include "platform/arch/emulate.h"
#include "walker/native/row.h"

enum {
	WORD = sizeof(uintptr_t),
	MAX_FRAME_BYTES = 2048,
};

/* The start of libgcc's struct _Unwind_Context, whose layout is frozen for the sake of old code. */
struct unwind_context {
	uintptr_t saved_at[18];
	uintptr_t sp, pc;
};

#define FIELD(address, name) ((address) + offsetof(struct unwind_context, name))

static uintptr_t word_at(struct guard *guard, uintptr_t address)
{
	uintptr_t value;

	return guard_load(guard, address, &value) ? value : 0;
}

/* Among the unwinder's locals, the context of a frame beyond its own caller; or zero. */
static uintptr_t find_target(struct guard *guard, const struct frame *frame,
			     const struct frame *caller)
{
	for (uintptr_t at = frame->sp; caller->sp - frame->sp < MAX_FRAME_BYTES &&
				       at + sizeof(struct unwind_context) < caller->sp;
	     at += WORD) {
		uintptr_t sp = word_at(guard, FIELD(at, sp));

		if (sp > caller->sp && word_at(guard, FIELD(at, saved_at[DWARF_RIP])) == sp - WORD)
			return at;
	}
	return 0;
}

static bool is_in_a_register(const struct frame *frame, uintptr_t value)
{
	for (int i = REG_R8; frame->registers && i <= REG_RCX; i++)
		if ((uintptr_t)frame->registers[i] == value)
			return true;
	return false;
}

/* A caller's row is looked up a byte before its pc, which for a landing pad is a byte too early. */
static uintptr_t as_if_returning_to(uintptr_t pad)
{
	return pad + 1;
}

/* First the target's pc becomes its landing pad. Then rbp is copied, then the return address, and
 * at last the pad is stored as the target's own return address. */
bool landing_correct(struct native_cursor *cursor, const struct frame *frame, struct frame *caller)
{
	struct guard *guard = cursor->guard;
	uintptr_t target = find_target(guard, frame, caller);
	uintptr_t fp_at = target ? word_at(guard, FIELD(target, saved_at[DWARF_RBP])) : 0;

	if (target && (!fp_at || caller->fp == word_at(guard, fp_at))) {
		uintptr_t sp = word_at(guard, FIELD(target, sp));
		uintptr_t pad = word_at(guard, FIELD(target, pc));
		uintptr_t return_address = word_at(guard, sp - WORD);

		if (caller->pc == return_address ||
		    (return_address == pad && is_in_a_register(frame, pad))) {
			*caller = (struct frame){ as_if_returning_to(pad), sp, caller->fp, NULL };
			return true;
		}
		if (fp_at >= caller->sp) {
			cursor->landing_pc = as_if_returning_to(pad);
			cursor->landing_sp = sp;
		}
	}
	if (!code_follows_call(guard, caller->pc, &(uintptr_t){ 0 }))
		caller->pc = as_if_returning_to(caller->pc);
	return false;
}

bool landing_skip_lost_frames(struct native_cursor *cursor, struct frame *frame)
{
	uintptr_t sp = cursor->landing_sp;

	cursor->landing_sp = 0;
	if (frame->sp >= sp || (frame->fp >= frame->sp && frame->fp < sp))
		return false;
	*frame = (struct frame){ cursor->landing_pc, sp, frame->fp, NULL };
	return true;
}
