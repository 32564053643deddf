#include "platform/arch/hot.h"
#include "walker/hotspot/blob.h"
#include "walker/hotspot/peek.h"
#include "walker/hotspot/steps.h"
#include "walker/native/generated.h"
#include "walker/openj9/layout.h"
#include "walker/openj9/steps.h"

EVERY_SAMPLE struct anchor walk_read_anchor(struct guard *guard, uintptr_t address)
{
	struct anchor anchor = { .sp = peek(guard, address + hotspot.anchor.sp) };

	if (anchor.sp) {
		anchor.fp = peek(guard, address + hotspot.anchor.fp);
		anchor.pc = peek(guard, address + hotspot.anchor.pc);
		/* The VM leaves it out when the call itself pushes it. */
		if (!anchor.pc)
			anchor.pc = peek_pc(guard, anchor.sp, SLOT_PUSHED_PC);
	}
	return anchor;
}

void walk_move_to_anchor(struct walk *walk)
{
	walk->frame = (struct frame){ walk->anchor.pc, walk->anchor.sp, walk->anchor.fp, NULL };
	walk->arrival = ARRIVED_BY_ANCHOR;
	walk->anchor.sp = 0;
}

void walk_break(struct walk *walk, enum trace_mark why)
{
	walk->gap = walk->frame.fp == FRAME_UNKNOWN_FP && why == MARK_BAD_STACK ? MARK_ASLEEP : why;
	if (walk->anchor.sp && range_holds(hotspot.code, walk->anchor.pc))
		walk_move_to_anchor(walk);
	else
		walk->ended = true;
}

void walk_move(struct walk *walk, struct frame caller, enum arrival arrival, enum trace_mark why)
{
	/* Interrupted code may be about to move its caller's stack pointer down, as adapters do. */
	if (!caller.pc || caller.sp % 8 ||
	    (caller.sp <= walk->frame.sp && !walk->frame.registers)) {
		walk_break(walk, why);
		return;
	}
	walk->frame = caller;
	walk->arrival = arrival;
	if (walk->anchor.sp < caller.sp)
		walk->anchor.sp = 0;
}

/* Native code has returned into the VM's code. The anchor is usually that same frame, and exact.
 * It is not when native code called in from further up, as it does through an upcall stub. */
static bool anchor_takes_over(struct walk *walk)
{
	uintptr_t pc = walk->frame.pc;

	if (!walk->anchor.sp || walk->frame.registers || !range_holds(hotspot.code, pc))
		return false;
	if (pc == walk->anchor.pc)
		return true;

	uintptr_t anchored = blob_find(&walk->guard, walk->anchor.pc);

	/* A freeze ends by moving the anchor past the frames that it took, which are then dead. */
	return anchored == blob_find(&walk->guard, pc) ||
	       continuation_is_entry(&walk->guard, anchored);
}

/* In a JVM, code that is in no file is the VM's own. */
static bool step_generated(struct walk *walk, bool is_in_file)
{
	return walk->trace && !hotspot_reached(HOTSPOT_TYPES) && !openj9_is_ready() &&
	       generated_step(&walk->native, &walk->frame, is_in_file, walk->trace);
}

static void step_native(struct walk *walk, struct found *found)
{
	*found = (struct found){ .kind = FOUND_NATIVE, .pc = walk->frame.pc };
	walk->arrival = ARRIVED_UNSURE;
	switch (native_step(&walk->native, &walk->frame, walk->trace)) {
	case NATIVE_STEPPED:
		if (walk->has_java && anchor_takes_over(walk))
			walk_move_to_anchor(walk);
		break;
	case NATIVE_ROOT:
		walk->ended = true;
		/* Hand-written code may claim to be a root although Java called it. */
		if (walk->anchor.sp) {
			walk->ended = false;
			walk_break(walk, MARK_NO_UNWIND_RULE);
		}
		break;
	case NATIVE_NO_RULE:
		if (!step_generated(walk, true))
			walk_break(walk, MARK_NO_UNWIND_RULE);
		break;
	case NATIVE_BAD_STACK:
		walk_break(walk, MARK_BAD_STACK);
		break;
	case NATIVE_NOT_ELF:
		if (step_generated(walk, false))
			break;
		found->kind = FOUND_NOTHING;
		walk_break(walk, !walk->has_java && hotspot_reached(HOTSPOT_TYPES)
					 ? MARK_VM_STARTING
					 : MARK_UNKNOWN_CODE);
		break;
	}
}

static void step_blob(struct walk *walk, struct found *found)
{
	uintptr_t blob = blob_find(&walk->guard, walk->frame.pc);

	if (!blob) {
		walk_break(walk, MARK_UNKNOWN_CODE);
		return;
	}
	switch (blob_kind_of(&walk->guard, blob)) {
	case BLOB_NMETHOD:
		step_compiled(walk, blob, found);
		break;
	case BLOB_NATIVE_NMETHOD:
		step_native_method(walk, blob, found);
		break;
	case BLOB_STUB:
		step_stub(walk, blob, found);
		break;
	}
}

EVERY_SAMPLE void walk_step(struct walk *walk, struct found *found, unsigned limit)
{
	uintptr_t pc = walk->frame.pc;
	bool returned_to = !walk->frame.registers;

	*found = (struct found){ .kind = FOUND_NOTHING };
	walk->gap = MARK_NONE;
	if (walk->openj9.place)
		openj9_step(walk, found);
	else if (walk->chunk.address && walk->frame.sp >= walk->chunk_bottom)
		continuation_next_chunk(walk, found);
	else if (!walk->has_java || !range_holds(hotspot.code, pc))
		step_native(walk, found);
	else if (walk->deopt_array)
		step_deoptimizing(walk, found);
	else if (range_holds(hotspot.interpreter, pc))
		step_interpreted(walk, found);
	else if (returned_to && pc == hotspot.call_stub_return)
		step_entry(walk, found);
	else if (returned_to && pc == hotspot.return_barrier)
		continuation_enter(walk, true, found);
	else if (!returned_to || !step_cached(walk, found, limit))
		step_blob(walk, found);
}
