#include "platform/arch/aarch64/steps/sender.h"
#include "walker/hotspot/layout.h"
#include "walker/hotspot/method.h"
#include "walker/hotspot/peek.h"
#include "walker/hotspot/steps.h"

/* stur xzr, [x29, -16]. A frame does that when control comes back to it. */
#define CLEAR_LAST_SP UINT32_C(0xf81f03bf)

enum {
	/* More than the longest way from a method's entry to its frame, or from its frame to its
	 * exit.
	 */
	MAX_STEPS = 120,
	MAX_STEPS_TO_SENDER = 8,
};

/* An entry makes room for all the slots and fills most, sets the frame pointer, and only then
 * stores the sender's sp: stp xzr, sender, [sp, n]. */
static bool has_yet_to_store_sender(struct walk *walk)
{
	const struct frame *frame = &walk->frame;
	struct a64_access store;

	if (!frame->registers ||
	    frame->sp != frame->fp + (hotspot.bcp_slot - 1) * sizeof(uintptr_t))
		return false;
	for (uintptr_t pc = frame->pc; pc < frame->pc + MAX_STEPS_TO_SENDER * A64_SIZE;
	     pc += A64_SIZE) {
		uint32_t word = code_at(&walk->guard, pc);

		if (a64_branch_of(word).kind != FLOW_NEXT)
			break;
		if (a64_access_of(word, &store) && !store.is_load && store.count == 2 &&
		    store.base == A64_SP &&
		    frame->sp + store.offset == frame->fp + SLOT_LAST_SP * sizeof(uintptr_t))
			return true;
	}
	return false;
}

bool interpreter_has_filled_slots(struct walk *walk)
{
	return walk->frame.sp <= walk->frame.fp + hotspot.bcp_slot * sizeof(uintptr_t) &&
	       !has_yet_to_store_sender(walk);
}

uintptr_t interpreter_half_built_method(struct walk *walk, struct frame *caller)
{
	if (!has_yet_to_store_sender(walk))
		return 0;
	caller->sp = walk->frame.registers[jumps_sender_register(&walk->guard) % A64_SP];
	return peek_slot(&walk->guard, walk->frame.fp, SLOT_METHOD);
}

/* A collector's barrier makes a frame of its own. This is for the one that it returns to. */
static bool is_running_frame(struct guard *guard, uintptr_t fp)
{
	return !peek_slot(guard, fp, SLOT_LAST_SP) &&
	       method_bci_of(guard, peek_slot(guard, fp, SLOT_METHOD),
			     peek_slot(guard, fp, hotspot.bcp_slot)) >= 0;
}

bool interpreter_find_frameless_caller(struct walk *walk, struct frame *caller, uintptr_t *entered)
{
	struct emulator emulator = { 0 };

	if (has_yet_to_store_sender(walk))
		return false;
	jumps_start_emulating(walk, &emulator);
	for (unsigned steps = 0; steps < MAX_STEPS; steps++) {
		if (code_at(&walk->guard, emulator.pc) == CLEAR_LAST_SP)
			return false;

		uintptr_t fp = emulate_register(&emulator, A64_FP);
		enum emulate_event event = emulate_step(&emulator);

		if (event == EMULATE_STUCK ||
		    (event == EMULATE_INDIRECT && emulator.jumped_through == A64_DISPATCH_TARGET))
			return false;
		if (event == EMULATE_LEAVE) {
			*caller = emulate_caller_at(&emulator, fp + SLOT_FRAME_TOP * sizeof(fp));
			caller->pc = emulator.pc;
			if (is_running_frame(&walk->guard, caller->fp))
				return true;
		}
		/* The stack pointer may be lost by now: it depends on the method's locals. */
		if (event == EMULATE_ENTER) {
			*caller = (struct frame){ arch_code_address(
							  emulate_register(&emulator, A64_LR)),
						  jumps_sender_sp(&emulator), fp, NULL };
			*entered = emulate_register(&emulator, A64_METHOD);
			return stub_is_return_address(&walk->guard, caller->pc);
		}
		if (event == EMULATE_RETURN || event == EMULATE_INDIRECT ||
		    (event == EMULATE_JUMP && !range_holds(hotspot.interpreter, emulator.pc)))
			return jumps_find_caller(walk, &emulator, event, caller);
	}
	return false;
}
