/* Code that is no method's: intrinsics, adapters, runtime stubs and the call stub. */
#include "walker/hotspot/nmethod.h"
#include "walker/hotspot/peek.h"
#include "walker/hotspot/steps.h"

enum {
	/* Further than any stub runs before it sets up its frame pointer, or after it restores it.
	 */
	NEAR_STEPS = 24,
	/* Some routines use the frame pointer for data, and must be followed to their end. */
	MAX_STEPS = 12000,
	MAX_PATHS = 4,
	MAX_VM_FRAMES = 16,
};

bool stub_is_return_address(struct guard *guard, uintptr_t pc)
{
	uintptr_t target, blob;

	/* These three are pushed or patched in, not left by a call. */
	if (range_holds(hotspot.interpreter, pc) || (pc && pc == hotspot.return_barrier))
		return true;
	if (code_follows_call(guard, pc, &target))
		return range_holds(hotspot.code, pc);
	blob = blob_find(guard, pc);
	return blob && blob_kind_of(guard, blob) == BLOB_NMETHOD &&
	       nmethod_is_deopt_handler(guard, blob, pc);
}

void stub_take_sender_sp(const struct emulator *emulator, struct frame *caller)
{
	/* Arguments fill at most 255 words, and locals 65,535. */
	const uintptr_t reach = 66000 * sizeof(uintptr_t);
	uintptr_t sender_sp = jumps_sender_sp(emulator);

	if (sender_sp - caller->sp < reach)
		caller->sp = sender_sp;
}

/* True if the frame pointer is that of a call into this very blob. These routines never call Java,
 * so no older frame can have been made by such a call. */
static bool caller_by_frame_pointer(struct emulator *emulator, uintptr_t blob, struct frame *caller)
{
	struct guard *guard = emulator->guard;
	uintptr_t fp = emulate_register(emulator, EMULATE_FP), target;

	if (fp < emulate_sp(emulator) || fp % 8 || !blob_holds_routines(guard, blob))
		return false;
	*caller = emulate_caller_at(emulator, fp + 16);
	return code_follows_call(guard, caller->pc, &target) &&
	       range_holds(blob_range(guard, blob), target);
}

enum path_end {
	PATH_FOUND_CALLER,
	PATH_FAILED,
	PATH_GOES_ON,
	PATH_LEAVES_BLOB,
};

/* `*blob` holds the emulator's pc, and follows it into other stubs. */
static enum path_end follow(struct walk *walk, struct emulator *emulator, enum emulate_event event,
			    uintptr_t *blob, struct frame *caller)
{
	struct guard *guard = &walk->guard;

	if (event == EMULATE_RETURN) {
		*caller = emulate_return(emulator);
		return PATH_FOUND_CALLER;
	}
	/* Here the VM itself would go by the frame size. */
	if (event == EMULATE_ANCHOR && blob_frame_size(guard, *blob) &&
	    emulator->anchor_offset == hotspot.thread.anchor + hotspot.anchor.sp) {
		uintptr_t caller_sp = emulate_sp(emulator) + blob_frame_size(guard, *blob);

		/* The safepoint handler fills in its return address only now. */
		for (unsigned steps = 0; steps < CODE_STEPS_AFTER_ANCHOR; steps++)
			emulate_step(emulator);
		*caller = emulate_caller_at(emulator, caller_sp);
		return PATH_FOUND_CALLER;
	}
	if (event == EMULATE_JUMP && !range_holds(blob_range(guard, *blob), emulator->pc)) {
		*blob = blob_find(guard, emulator->pc);
		if (*blob && blob_kind_of(guard, *blob) == BLOB_STUB)
			return PATH_LEAVES_BLOB;
		return jumps_find_caller(walk, emulator, event, caller) ? PATH_FOUND_CALLER
									: PATH_FAILED;
	}
	if (event < EMULATE_RETURN)
		return PATH_GOES_ON;
	if (caller_by_frame_pointer(emulator, *blob, caller))
		return PATH_FOUND_CALLER;
	if (event == EMULATE_INDIRECT && jumps_within_routine(emulator, *blob))
		return PATH_GOES_ON;
	if (event != EMULATE_INDIRECT || !jumps_find_caller(walk, emulator, event, caller))
		return PATH_FAILED;
	if (jumps_to_interpreter(emulator, *blob))
		stub_take_sender_sp(emulator, caller);
	return PATH_FOUND_CALLER;
}

bool stub_find_caller(struct walk *walk, uintptr_t blob, struct frame *caller)
{
	struct emulator emulator = { 0 };
	unsigned steps = 0;

	for (unsigned path = 0; path < MAX_PATHS; path++) {
		enum path_end end = PATH_GOES_ON;
		uintptr_t current = blob;

		jumps_start_emulating(walk, &emulator);
		while (end == PATH_GOES_ON && steps++ < MAX_STEPS) {
			end = follow(walk, &emulator, emulate_step(&emulator), &current, caller);
			/* Try the other branch first: some jumps serve only errors that cannot
			 * happen, and do not keep the stack right. */
			if (end == PATH_LEAVES_BLOB && path > 0)
				end = PATH_GOES_ON;
			/* Intrinsics are long, and this saves running them to their end. */
			if (end == PATH_GOES_ON && steps == NEAR_STEPS &&
			    caller_by_frame_pointer(&emulator, current, caller))
				return true;
		}
		if (end == PATH_FOUND_CALLER)
			return true;
	}
	return false;
}

/* Thawing rebuilds the stack under itself. Until its last instructions the work is the carrier's.
 */
static void step_thawing(struct walk *walk)
{
	struct emulator emulator = { 0 };
	struct frame caller;
	struct found carrier;

	emulate_start(&emulator, &walk->frame, &walk->guard);
	for (unsigned steps = 0; walk->frame.registers && steps < CODE_THAW_EXIT_STEPS; steps++) {
		enum emulate_event event = emulate_step(&emulator);

		if ((event == EMULATE_RETURN || event == EMULATE_INDIRECT) &&
		    jumps_find_caller(walk, &emulator, event, &caller)) {
			walk_move(walk, caller, ARRIVED_UNSURE, MARK_CONTINUATION);
			return;
		}
	}
	continuation_enter(walk, false, &carrier);
}

void step_stub(struct walk *walk, uintptr_t blob, struct found *found)
{
	uintptr_t frame_size = blob_frame_size(&walk->guard, blob);
	bool is_whole = frame_size && (walk->arrival == ARRIVED_BY_ANCHOR || walk->chunk.address);
	struct frame caller;

	*found = (struct found){ .kind = FOUND_STUB, .blob = blob, .pc = walk->frame.pc };
	if (!is_whole && range_holds(hotspot.thaw_stubs, walk->frame.pc))
		step_thawing(walk);
	else if (!is_whole && stub_find_caller(walk, blob, &caller))
		walk_move(walk, caller, ARRIVED_UNSURE, MARK_STUB);
	else if (is_whole || (frame_size && walk->anchor.sp == walk->frame.sp))
		step_over_frame(walk, frame_size, ARRIVED_UNSURE);
	else
		walk_break(walk, MARK_STUB);
}

/* True if nothing but the VM and its launcher lies between here and the start of the thread. This
 * only decides whether to go on, so it may lean on libjvm's frame pointers. */
static bool only_vm_frames_remain(struct guard *guard, struct frame frame)
{
	for (unsigned i = 0; i < MAX_VM_FRAMES && range_holds(hotspot.libjvm, frame.pc); i++) {
		frame.pc = peek_pc(guard, frame.fp, SLOT_RETURN_PC);
		frame.fp = peek_slot(guard, frame.fp, SLOT_LINK);
	}
	return range_holds(hotspot.libc, frame.pc) || range_holds(hotspot.launcher, frame.pc);
}

void step_entry(struct walk *walk, struct found *found)
{
	struct guard *guard = &walk->guard;
	uintptr_t fp = walk->frame.fp, wrapper = peek_slot(guard, fp, SLOT_CALL_WRAPPER);
	struct frame caller = { .pc = peek_pc(guard, fp, SLOT_RETURN_PC),
				.sp = fp + 2 * sizeof(uintptr_t),
				.fp = peek_slot(guard, fp, SLOT_LINK) };

	if (wrapper <= fp || !range_holds(hotspot.libjvm, caller.pc)) {
		walk_break(walk, MARK_BAD_STACK);
		return;
	}
	walk->anchor = walk_read_anchor(guard, wrapper + hotspot.anchor.in_call_wrapper);
	if (!walk->anchor.sp && only_vm_frames_remain(guard, caller)) {
		walk->ended = true;
		return;
	}
	*found = (struct found){ .kind = FOUND_STUB,
				 .blob = blob_find(guard, walk->frame.pc),
				 .pc = walk->frame.pc };
	walk_move(walk, caller, ARRIVED_UNSURE, MARK_BAD_STACK);
}
