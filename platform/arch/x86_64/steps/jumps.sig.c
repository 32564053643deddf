#include "walker/hotspot/jumps.h"

#include "walker/hotspot/blob.h"
#include "walker/hotspot/peek.h"
#include "walker/hotspot/steps.h"

enum {
	/* Of an entry that builds no frame, with the adapter's padding. */
	MAX_ARGUMENT_BYTES = 96,
	MAX_HANDLER_STEPS = 8,
};

/* An entry such as that of Math.pow keeps its caller's sp in r13 while it calls a routine. */
void jumps_start_emulating(struct walk *walk, struct emulator *emulator)
{
	uintptr_t sender_sp = walk->interrupted ? (uintptr_t)walk->interrupted[REG_R13] : 0;

	emulate_start(emulator, &walk->frame, &walk->guard);
	if (sender_sp > walk->frame.sp && sender_sp - walk->frame.sp <= MAX_ARGUMENT_BYTES &&
	    range_holds(hotspot.interpreter, walk->frame.pc))
		emulate_assume(emulator, X86_R13, sender_sp);
}

uintptr_t jumps_sender_sp(const struct emulator *emulator)
{
	return emulate_register(emulator, X86_R13);
}

/* The register, if the instruction before the jump that the emulator stopped at is a pop. */
static enum x86_register popped_before_jump(struct guard *guard, const struct emulator *emulator)
{
	uintptr_t jump = emulator->pc - (emulator->jumped_through < X86_R8 ? 2 : 3);
	unsigned frame_end = peek_u8(guard, jump - 2), pop = peek_u8(guard, jump - 1);

	/* It follows pop rbp or leave, so it is not the tail of some longer instruction. */
	if ((frame_end != 0x5d && frame_end != 0xc9) || pop >> 3 != 0x58 >> 3)
		return X86_NO_REGISTER;
	return (enum x86_register)(pop & 7);
}

/* The four ways, the last of them Graal's. Each has the return address in rdx. */
static bool goes_to_exception_handler(struct guard *guard, const struct emulator *emulator,
				      enum x86_register popped)
{
	if (emulator->jumped_through == X86_RBX || popped == X86_RDX)
		return true;

	uintptr_t blob = blob_find(guard, emulator->pc - 1);

	return (emulator->jumped_through == X86_R8 && blob_is_named(guard, blob, "Exceptio")) ||
	       blob_is_named(guard, blob, "Stub<Unw");
}

bool jumps_find_caller(struct walk *walk, struct emulator *emulator, enum emulate_event event,
		       struct frame *caller)
{
	struct guard *guard = &walk->guard;
	enum x86_register through = (enum x86_register)emulator->jumped_through;

	*caller = emulate_return(emulator);
	if (event != EMULATE_INDIRECT || through == X86_NO_REGISTER)
		return stub_is_return_address(guard, caller->pc);

	enum x86_register popped = popped_before_jump(guard, emulator);

	/* A return in two instructions, perhaps to an exception handler. */
	if (popped == through) {
		caller->pc = emulate_register(emulator, through);
		caller->sp -= sizeof(uintptr_t);
		return range_holds(hotspot.code, caller->pc);
	}
	if (goes_to_exception_handler(guard, emulator, popped)) {
		caller->pc = emulator->thrown_at ? emulator->thrown_at
						 : emulate_register(emulator, X86_RDX);
		caller->sp -= sizeof(uintptr_t);
	}
	return stub_is_return_address(guard, caller->pc);
}

bool jumps_to_interpreter(const struct emulator *emulator, uintptr_t blob)
{
	struct guard *guard = emulator->guard;

	/* Of the adapters only c2i jumps through rcx. */
	return (emulator->jumped_through == X86_RCX && blob_is_named(guard, blob, "I2C/C2I ")) ||
	       blob_is_named(guard, blob, "MethodHa");
}

/* What it jumps to cannot be taken for a caller, since no return address is on top of the stack. */
bool jumps_within_routine(const struct emulator *emulator, uintptr_t blob)
{
	(void)emulator, (void)blob;
	return false;
}

/* It pushes its pc. */
void jumps_leave_deopt_handler(struct emulator *emulator)
{
	for (unsigned steps = 0;
	     steps < MAX_HANDLER_STEPS && emulate_step(emulator) == EMULATE_NEXT; steps++)
		;
	emulator->value[X86_RSP] += sizeof(uintptr_t);
}
