/* Interpreted frames, and the interpreter's code between frames. */
#include "walker/hotspot/layout.h"
#include "walker/hotspot/method.h"
#include "walker/hotspot/peek.h"
#include "walker/hotspot/steps.h"

#include <sys/param.h>

static bool is_method(struct guard *guard, uintptr_t method)
{
	struct method_print print;

	return method_print_of(guard, method, &print);
}

/* False if the slots at fp are not those of a frame. */
static bool read_frame(struct walk *walk, struct found *found)
{
	struct guard *guard = &walk->guard;
	uintptr_t method = peek_slot(guard, walk->frame.fp, SLOT_METHOD);
	uintptr_t bcp = peek_slot(guard, walk->frame.fp, hotspot.bcp_slot);
	bool is_whole = walk->arrival != ARRIVED_UNSURE && !walk->frame.registers;
	const struct recent_frame *recent =
		is_whole ? recent_frames_find(walk->recent, method, bcp) : NULL;

	if (recent) {
		*found = (struct found){ .kind = FOUND_RECENT,
					 .method_id = recent->method_id,
					 .bci = recent->bci };
		return true;
	}

	int bci = method_bci_of(guard, method, bcp);
	struct method_print print;

	/* While JDK 8 replaces a frame on the stack, that slot holds the new code. */
	if (bci < 0 && !(method_print_of(guard, method, &print) &&
			 (print.code_size == 0 || walk->arrival == ARRIVED_BY_ANCHOR)))
		return false;
	/* The running method saves its bytecode pointer only when it calls out. */
	if (walk->frame.registers) {
		int live =
			method_bci_of(guard, method, (uintptr_t)walk->frame.registers[SAVED_BCP]);

		bci = live >= 0 ? live : bci;
	}
	*found = (struct found){ .kind = FOUND_INTERPRETED,
				 .method = method,
				 .bci = bci,
				 .bcp = is_whole && bci >= 0 ? bcp : 0 };
	return true;
}

static struct frame caller_of(struct walk *walk)
{
	struct guard *guard = &walk->guard;
	uintptr_t fp = walk->frame.fp;

	return (struct frame){ .pc = peek_pc(guard, fp, SLOT_RETURN_PC),
			       .sp = peek_slot(guard, fp, SLOT_SENDER_SP),
			       .fp = peek_slot(guard, fp, SLOT_LINK) };
}

static void step_whole(struct walk *walk)
{
	uintptr_t fp = walk->frame.fp;
	struct frame caller = caller_of(walk);

	/* In a chunk these count words from fp, and the locals tell the last frame. */
	if (walk->chunk.address) {
		uintptr_t locals = fp + peek_slot(&walk->guard, fp, SLOT_LOCALS) * 8;

		caller.sp = locals + 8 >= walk->chunk_bottom + CHUNK_SLACK ? locals + 8
									   : fp + caller.sp * 8;
		caller.fp = fp + caller.fp * 8;
		caller.pc += !caller.pc;
	}
	/* On AArch64 a frame overlaps the room that an interpreted caller has for its operands. */
	caller.sp = MAX(caller.sp, fp + SLOT_FRAME_TOP * sizeof(uintptr_t));
	/* The frame pointer is the one thing known exactly, so measure progress from it. */
	walk->frame.sp = fp;
	walk_move(walk, caller, ARRIVED_FROM_JAVA, MARK_BAD_STACK);
}

static bool step_half_built(struct walk *walk, struct found *found)
{
	struct frame caller = caller_of(walk);
	uintptr_t method = walk->frame.registers ? interpreter_half_built_method(walk, &caller) : 0;

	if (!is_method(&walk->guard, method))
		return false;
	*found = (struct found){ .kind = FOUND_INTERPRETED, .method = method };
	walk_move(walk, caller, ARRIVED_FROM_JAVA, MARK_INTERPRETER);
	return true;
}

static bool step_frameless(struct walk *walk, struct found *found)
{
	struct frame caller;
	uintptr_t entered = 0;

	if (!interpreter_find_frameless_caller(walk, &caller, &entered))
		return false;
	if (entered && is_method(&walk->guard, entered))
		*found = (struct found){ .kind = FOUND_INTERPRETED, .method = entered };
	/* It may have made a call without taking any stack. */
	walk->frame.sp -= sizeof(uintptr_t);
	if (caller.sp)
		walk_move(walk, caller, ARRIVED_FROM_JAVA, MARK_INTERPRETER);
	else
		walk_break(walk, MARK_INTERPRETER);
	return true;
}

static void step_unsure(struct walk *walk, struct found *found)
{
	bool pushed = interpreter_has_filled_slots(walk);
	bool readable = pushed && read_frame(walk, found);

	/* Every frame but the running one is making a call, and has noted its sp for that. */
	if (readable && peek_slot(&walk->guard, walk->frame.fp, SLOT_LAST_SP) == 0) {
		step_whole(walk);
		return;
	}

	struct found at_fp = *found;

	found->kind = FOUND_NOTHING;
	if (step_frameless(walk, found))
		return;
	if (readable) {
		*found = at_fp;
		step_whole(walk);
	} else if (pushed || !step_half_built(walk, found)) {
		walk_break(walk, MARK_INTERPRETER);
	}
}

void step_interpreted(struct walk *walk, struct found *found)
{
	if (walk->arrival == ARRIVED_UNSURE)
		step_unsure(walk, found);
	else if (walk->frame.fp >= walk->frame.sp && read_frame(walk, found))
		step_whole(walk);
	else
		walk_break(walk, MARK_BAD_METHOD);
}
