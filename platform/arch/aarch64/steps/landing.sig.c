#include "walker/native/landing.h"

enum {
	WORD = sizeof(uintptr_t),
	MAX_FRAME_BYTES = 8192,
};

/* The start of libgcc's struct _Unwind_Context, whose layout is frozen for the sake of old code. */
struct unwind_context {
	uintptr_t saved_at[98];
	uintptr_t sp, pc;
};

#define FIELD(guard, address, name)                                                                \
	guard_read(guard, (address) + offsetof(struct unwind_context, name)).value

/* Among its locals the unwinder has a context of its own caller, whose frame is still whole, and
 * one of the frame that catches. Frames are found from sp here, so the first is enough to go on. */
bool landing_correct(struct native_cursor *cursor, const struct frame *frame, struct frame *caller)
{
	struct guard *guard = cursor->guard;
	uintptr_t true_pc = 0;
	bool is_overwritten = false;

	for (uintptr_t at = frame->sp; caller->sp - frame->sp < MAX_FRAME_BYTES &&
				       at + sizeof(struct unwind_context) <= caller->sp;
	     at += WORD) {
		uintptr_t sp = FIELD(guard, at, sp);

		if (sp < caller->sp)
			continue;

		uintptr_t link_at = FIELD(guard, at, saved_at[DWARF_RETURN]);
		uintptr_t pc = arch_code_address(FIELD(guard, at, pc));

		if (link_at < frame->sp || link_at >= sp)
			continue;
		if (sp == caller->sp)
			true_pc = pc;
		else
			is_overwritten |=
				caller->pc == pc ||
				caller->pc == arch_code_address(guard_read(guard, link_at).value);
	}
	if (!is_overwritten || !true_pc)
		return false;
	caller->pc = true_pc;
	caller->fp = FRAME_UNKNOWN_FP;
	return true;
}

bool landing_skip_lost_frames(struct native_cursor *cursor, struct frame *frame)
{
	(void)cursor, (void)frame;
	return false;
}
