#include "walker/native/landing.h"

#include "walker/native/row.h"

enum {
	WORD = sizeof(uintptr_t),
	MAX_FRAME_BYTES = 2048,
	MAX_STACK_BYTES = 8 << 20,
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

/* The target's pc has become its landing pad. Then rbp is copied, then the return address, and at
 * last the pad is stored as the target's own return address. */
static bool has_begun(struct guard *guard, uintptr_t target, const struct frame *frame,
		      const struct frame *caller)
{
	uintptr_t sp = word_at(guard, FIELD(target, sp)), pad = word_at(guard, FIELD(target, pc));
	uintptr_t fp_at = word_at(guard, FIELD(target, saved_at[DWARF_RBP]));
	uintptr_t return_address = word_at(guard, sp - WORD);

	if (fp_at && caller->fp != word_at(guard, fp_at))
		return false;
	if (caller->pc == return_address)
		return true;
	if (return_address == pad)
		return is_in_a_register(frame, pad);
	/* A frame between saved rbp, yet the unwinder's copy points beyond that frame. */
	return fp_at >= caller->sp && caller->fp - sp < MAX_STACK_BYTES;
}

/* By `call function` or `call *slot(%rip)`. */
static bool follows_call(struct guard *guard, uintptr_t pc)
{
	uintptr_t code = word_at(guard, pc - WORD);

	return (uint8_t)(code >> 24) == 0xe8 || (uint16_t)(code >> 16) == 0x15ff;
}

/* A caller's row is looked up a byte before its pc, which for a landing pad is a byte too early. */
bool landing_correct(struct guard *guard, const struct frame *frame, struct frame *caller)
{
	uintptr_t target = find_target(guard, frame, caller);

	if (target && has_begun(guard, target, frame, caller)) {
		caller->sp = word_at(guard, FIELD(target, sp));
		caller->pc = word_at(guard, FIELD(target, pc)) + 1;
		return true;
	}
	if (!follows_call(guard, caller->pc))
		caller->pc++;
	return false;
}
