/* Interpreted frames, and the interpreter's code between frames. */
#include "walker/hotspot/layout.h"
#include "walker/hotspot/method.h"
#include "walker/hotspot/peek.h"
#include "walker/hotspot/steps.h"

/* More than the longest way from a method's entry to its frame, or from its frame to its exit. */
enum {
	MAX_STEPS = 120,
	SLOT_FROZEN_LOCALS = -7,
	/* Of an entry that builds no frame, with the adapter's padding. */
	MAX_ARGUMENT_BYTES = 96,
};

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
	int bci = method_bci_of(guard, method, peek_slot(guard, walk->frame.fp, hotspot.bcp_slot));
	struct method_print print;

	/* While JDK 8 replaces a frame on the stack, that slot holds the new code. */
	if (bci < 0 && !(method_print_of(guard, method, &print) &&
			 (print.code_size == 0 || walk->arrival == ARRIVED_BY_ANCHOR)))
		return false;
	/* The running method saves its bytecode pointer only when it calls out. */
	if (walk->frame.registers) {
		int live = method_bci_of(guard, method, (uintptr_t)walk->frame.registers[REG_R13]);

		bci = live >= 0 ? live : bci;
	}
	*found = (struct found){ .kind = FOUND_INTERPRETED, .method = method, .bci = bci };
	return true;
}

static struct frame caller_of(struct walk *walk)
{
	struct guard *guard = &walk->guard;
	uintptr_t fp = walk->frame.fp;

	return (struct frame){ .pc = peek_slot(guard, fp, SLOT_RETURN_PC),
			       .sp = peek_slot(guard, fp, SLOT_SENDER_SP),
			       .fp = peek_slot(guard, fp, SLOT_LINK) };
}

static void step_whole(struct walk *walk)
{
	uintptr_t fp = walk->frame.fp;
	struct frame caller = caller_of(walk);

	/* In a chunk these count words from fp, and the locals tell the last frame. */
	if (walk->chunk.address) {
		uintptr_t locals = fp + peek_slot(&walk->guard, fp, SLOT_FROZEN_LOCALS) * 8;

		caller.sp = locals + 8 >= walk->chunk_bottom + CHUNK_SLACK ? locals + 8
									   : fp + caller.sp * 8;
		caller.fp = fp + caller.fp * 8;
		caller.pc += !caller.pc;
	}
	/* The frame pointer is the one thing known exactly, so measure progress from it. */
	walk->frame.sp = fp;
	walk_move(walk, caller, ARRIVED_FROM_JAVA, MARK_BAD_STACK);
}

static bool slots_are_pushed(const struct frame *frame)
{
	return frame->sp <= frame->fp + hotspot.bcp_slot * sizeof(uintptr_t);
}

/* Between mov rbp, rsp and the last slot, what is not yet pushed is still in its register. */
static bool step_half_built(struct walk *walk, struct found *found)
{
	const greg_t *registers = walk->frame.registers;
	uintptr_t pushed = (walk->frame.fp - walk->frame.sp) / sizeof(uintptr_t);

	if (!registers || walk->frame.fp < walk->frame.sp)
		return false;

	uintptr_t method = pushed >= -SLOT_METHOD
				   ? peek_slot(&walk->guard, walk->frame.fp, SLOT_METHOD)
				   : (uintptr_t)registers[REG_RBX];
	struct frame caller = caller_of(walk);

	if (!is_method(&walk->guard, method))
		return false;
	if (pushed < -SLOT_SENDER_SP)
		caller.sp = (uintptr_t)registers[REG_R13];
	*found = (struct found){ .kind = FOUND_INTERPRETED, .method = method };
	walk_move(walk, caller, ARRIVED_FROM_JAVA, MARK_INTERPRETER);
	return true;
}

/* An entry such as that of Math.pow keeps its caller's sp in r13 while it calls a routine. */
static void start_emulating(struct walk *walk, struct emulator *emulator)
{
	uintptr_t sender_sp = walk->interrupted ? (uintptr_t)walk->interrupted[REG_R13] : 0;

	emulate_start(emulator, &walk->frame, &walk->guard);
	if (sender_sp > walk->frame.sp && sender_sp - walk->frame.sp <= MAX_ARGUMENT_BYTES)
		emulate_assume(emulator, X86_R13, sender_sp);
}

/* True if the code is entering or leaving a method, or is one that needs no frame: then rbp is
 * still, or again, whatever the caller had in it. The caller's sp is zero if it is lost. */
static bool find_frameless_caller(struct walk *walk, struct frame *caller, uintptr_t *entered)
{
	struct emulator emulator = { 0 };

	start_emulating(walk, &emulator);
	for (unsigned steps = 0; steps < MAX_STEPS; steps++) {
		enum emulate_event event = emulate_step(&emulator);
		enum x86_register through = emulator.jumped_through;

		if (event == EMULATE_STUCK && !emulate_sp(&emulator)) {
			*caller = (struct frame){ .pc = emulate_register(&emulator, X86_RAX) };
			return !range_holds(hotspot.interpreter, caller->pc) &&
			       stub_is_return_address(&walk->guard, caller->pc);
		}
		if (event == EMULATE_LEAVE || event == EMULATE_TABLE || event == EMULATE_STUCK)
			return false;
		if (event == EMULATE_ENTER) {
			*caller = emulate_caller_at(&emulator, emulator.value[X86_RSP] + 16);
			*entered = emulate_register(&emulator, X86_RBX);
			stub_take_sender_sp(&emulator, caller);
			return stub_is_return_address(&walk->guard, caller->pc);
		}
		/* The interpreter returns by a jump, with the stack already the caller's. */
		if (event == EMULATE_INDIRECT && through != X86_NO_REGISTER && through != X86_RBX) {
			*caller = emulate_return(&emulator);
			caller->sp -= sizeof(uintptr_t);
			caller->pc = emulate_register(&emulator, through);
			return stub_is_return_address(&walk->guard, caller->pc);
		}
		if (event == EMULATE_RETURN || event == EMULATE_INDIRECT ||
		    (event == EMULATE_JUMP && !range_holds(hotspot.interpreter, emulator.pc)))
			return stub_caller_at_jump(walk, &emulator, event, caller);
	}
	return false;
}

static bool step_frameless(struct walk *walk, struct found *found)
{
	struct frame caller;
	uintptr_t entered = 0;

	if (!find_frameless_caller(walk, &caller, &entered))
		return false;
	if (entered && is_method(&walk->guard, entered))
		*found = (struct found){ .kind = FOUND_INTERPRETED, .method = entered };
	if (caller.sp)
		walk_move(walk, caller, ARRIVED_FROM_JAVA, MARK_INTERPRETER);
	else
		walk_break(walk, MARK_INTERPRETER);
	return true;
}

static void step_unsure(struct walk *walk, struct found *found)
{
	bool pushed = slots_are_pushed(&walk->frame);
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
