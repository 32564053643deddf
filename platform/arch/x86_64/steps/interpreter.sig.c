#include "walker/hotspot/layout.h"
#include "walker/hotspot/peek.h"
#include "walker/hotspot/steps.h"

/* More than the longest way from a method's entry to its frame, or from its frame to its exit. */
enum {
	MAX_STEPS = 120
};

bool interpreter_has_filled_slots(struct walk *walk)
{
	return walk->frame.sp <= walk->frame.fp + hotspot.bcp_slot * sizeof(uintptr_t);
}

/* Between mov rbp, rsp and the last slot, what is not yet pushed is still in its register. */
uintptr_t interpreter_half_built_method(struct walk *walk, struct frame *caller)
{
	const greg_t *registers = walk->frame.registers;
	uintptr_t pushed = (walk->frame.fp - walk->frame.sp) / sizeof(uintptr_t);

	if (walk->frame.fp < walk->frame.sp)
		return 0;
	if (pushed < -SLOT_SENDER_SP)
		caller->sp = (uintptr_t)registers[REG_R13];
	return pushed >= -SLOT_METHOD ? peek_slot(&walk->guard, walk->frame.fp, SLOT_METHOD)
				      : (uintptr_t)registers[REG_RBX];
}

bool interpreter_find_frameless_caller(struct walk *walk, struct frame *caller, uintptr_t *entered)
{
	struct emulator emulator = { 0 };

	jumps_start_emulating(walk, &emulator);
	for (unsigned steps = 0; steps < MAX_STEPS; steps++) {
		enum emulate_event event = emulate_step(&emulator);
		unsigned through = emulator.jumped_through;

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
			return jumps_find_caller(walk, &emulator, event, caller);
	}
	return false;
}
