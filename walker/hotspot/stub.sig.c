/* Code that is no method's: intrinsics, adapters, runtime stubs and the call stub. */
#include "walker/hotspot/blob.h"
#include "walker/hotspot/peek.h"
#include "walker/hotspot/steps.h"

enum {
	/* Further than any stub runs before it sets up rbp, or after it restores it. */
	NEAR_STEPS = 24,
	MAX_STEPS = 1500,
	MAX_RESTARTS = 4,
	THAW_EXIT_STEPS = 4,
	MAX_VM_FRAMES = 16,
};

bool stub_is_return_address(struct guard *guard, uintptr_t pc)
{
	uintptr_t target, blob;

	/* These three are pushed or patched in, not left by a call. */
	if (range_holds(hotspot.interpreter, pc) || (pc && pc == hotspot.return_barrier))
		return true;
	if (x86_follows_call(guard, pc, &target))
		return range_holds(hotspot.code, pc);
	blob = blob_find(guard, pc);
	return blob && blob_kind_of(guard, blob) == BLOB_METHOD &&
	       blob_is_deopt_handler(guard, blob, pc);
}

void stub_take_sender_sp(const struct emulator *emulator, struct frame *caller)
{
	/* Arguments fill at most 255 words, and locals 65,535. */
	const uintptr_t reach = 66000 * sizeof(uintptr_t);
	uintptr_t sender_sp = emulate_register(emulator, X86_R13);

	if (sender_sp - caller->sp < reach)
		caller->sp = sender_sp;
}

static bool has_name(struct guard *guard, uintptr_t blob, uint64_t first_bytes)
{
	return peek(guard, peek(guard, blob + hotspot.blob.name)) == first_bytes;
}

bool stub_caller_at_jump(struct walk *walk, struct emulator *emulator, enum emulate_event event,
			 struct frame *caller)
{
	enum x86_register through = emulator->jumped_through;

	*caller = emulate_return(emulator);
	/* Exceptions go to their handler through these, with the return address moved to rdx. */
	if (event == EMULATE_INDIRECT && (through == X86_RBX || through == X86_R8)) {
		caller->pc = emulator->popped_rdx ? emulator->popped_rdx
						  : emulate_register(emulator, X86_RDX);
		caller->sp -= sizeof(uintptr_t);
	}
	return stub_is_return_address(&walk->guard, caller->pc);
}

/* True if rbp is the frame pointer of a call into this very blob. An older frame's would not be. */
static bool caller_by_frame_pointer(struct emulator *emulator, struct address_range blob,
				    struct frame *caller)
{
	uintptr_t fp = emulate_register(emulator, X86_RBP), target;

	if (fp < emulator->value[X86_RSP] || fp % 8)
		return false;
	*caller = emulate_caller_at(emulator, fp + 16);
	return x86_follows_call(emulator->guard, caller->pc, &target) && range_holds(blob, target);
}

static bool jumps_to_interpreter(struct guard *guard, uintptr_t blob,
				 const struct emulator *emulator)
{
	/* "I2C/C2I adapters", where only c2i jumps through rcx, and "MethodHandles adapters". */
	return (emulator->jumped_through == X86_RCX && has_name(guard, blob, 0x204932432f433249)) ||
	       has_name(guard, blob, 0x6148646f6874654d);
}

bool stub_find_caller(struct walk *walk, uintptr_t blob, struct frame *caller)
{
	struct guard *guard = &walk->guard;
	struct address_range range = blob_range(guard, blob);
	uintptr_t frame_size = blob_frame_size(guard, blob);
	struct emulator emulator = { 0 };
	unsigned restarts = 0;

	emulate_start(&emulator, &walk->frame, guard);
	for (unsigned steps = 0; steps < MAX_STEPS; steps++) {
		enum emulate_event event = emulate_step(&emulator);

		if (event == EMULATE_RETURN) {
			*caller = emulate_return(&emulator);
			return true;
		}
		if (event == EMULATE_ANCHOR && frame_size &&
		    emulator.anchor_offset == hotspot.thread.anchor + hotspot.anchor.sp) {
			*caller =
				emulate_caller_at(&emulator, emulator.value[X86_RSP] + frame_size);
			return true;
		}
		if ((steps == NEAR_STEPS || event > EMULATE_RETURN) &&
		    caller_by_frame_pointer(&emulator, range, caller))
			return true;
		if (event == EMULATE_INDIRECT ||
		    (event == EMULATE_JUMP && !range_holds(range, emulator.pc))) {
			if (!stub_caller_at_jump(walk, &emulator, event, caller))
				return false;
			if (event == EMULATE_INDIRECT &&
			    jumps_to_interpreter(guard, blob, &emulator))
				stub_take_sender_sp(&emulator, caller);
			return true;
		}
		if (event > EMULATE_INDIRECT) {
			if (++restarts > MAX_RESTARTS)
				break;
			emulate_start(&emulator, &walk->frame, guard);
		}
	}
	return false;
}

/* Thawing rebuilds the stack under itself. Until its last instructions rbp is that of the
 * continuation's entry, and the work is the carrier's. */
static void step_thawing(struct walk *walk)
{
	struct emulator emulator = { 0 };
	struct frame caller;
	struct found carrier;

	emulate_start(&emulator, &walk->frame, &walk->guard);
	for (unsigned steps = 0; walk->frame.registers && steps < THAW_EXIT_STEPS; steps++) {
		enum emulate_event event = emulate_step(&emulator);

		if ((event == EMULATE_RETURN || event == EMULATE_INDIRECT) &&
		    stub_caller_at_jump(walk, &emulator, event, &caller)) {
			walk->frame.sp = caller.sp - sizeof(uintptr_t);
			walk_move(walk, caller, ARRIVED_UNSURE, MARK_CONTINUATION);
			return;
		}
	}
	continuation_enter(walk, false, &carrier);
}

void step_stub(struct walk *walk, uintptr_t blob, struct found *found)
{
	uintptr_t frame_size = blob_frame_size(&walk->guard, blob);
	struct frame caller;

	*found = (struct found){ .kind = FOUND_STUB, .blob = blob, .pc = walk->frame.pc };
	if (frame_size && (walk->arrival == ARRIVED_BY_ANCHOR || walk->chunk))
		step_over_frame(walk, frame_size, ARRIVED_UNSURE);
	else if (range_holds(hotspot.thaw_stubs, walk->frame.pc))
		step_thawing(walk);
	else if (stub_find_caller(walk, blob, &caller))
		walk_move(walk, caller, ARRIVED_UNSURE, MARK_STUB);
	else
		walk_break(walk, MARK_STUB);
}

/* True if nothing but the VM and its launcher lies between here and the start of the thread. This
 * only decides whether to go on, so it may lean on libjvm's frame pointers. */
static bool only_vm_frames_remain(struct guard *guard, struct frame frame)
{
	for (unsigned i = 0; i < MAX_VM_FRAMES && range_holds(hotspot.libjvm, frame.pc); i++) {
		frame.pc = peek_slot(guard, frame.fp, 1);
		frame.fp = peek_slot(guard, frame.fp, 0);
	}
	return range_holds(hotspot.libc, frame.pc) || range_holds(hotspot.launcher, frame.pc);
}

void step_entry(struct walk *walk, struct found *found)
{
	struct guard *guard = &walk->guard;
	uintptr_t fp = walk->frame.fp, wrapper = peek_slot(guard, fp, SLOT_CALL_WRAPPER);
	struct frame caller = { .pc = peek_slot(guard, fp, 1),
				.sp = fp + 2 * sizeof(uintptr_t),
				.fp = peek_slot(guard, fp, 0) };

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
