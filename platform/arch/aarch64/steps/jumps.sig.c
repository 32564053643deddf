#include "walker/hotspot/jumps.h"

#include "platform/arch/aarch64/steps/sender.h"
#include "walker/hotspot/blob.h"
#include "walker/hotspot/steps.h"
#include "walker/native/row.h"

enum {
	/* Of a routine that the interpreter calls. */
	MAX_ROUTINE_FRAME = 512
};

/* A routine leaves the registers that calls preserve alone, or puts them back. */
static uintptr_t kept_register(struct walk *walk, unsigned name)
{
	const saved_register *first = walk->interrupted;
	uintptr_t value;

	if (row_read_register(&walk->native, &walk->frame, name, &value))
		return value;
	return first && range_holds(hotspot.code, first[SAVED_PC]) &&
			       walk->frame.sp - first[SAVED_SP] <= MAX_ROUTINE_FRAME
		       ? first[name]
		       : 0;
}

/* Code with no frame keeps its return address in one of those while it calls out. */
void jumps_start_emulating(struct walk *walk, struct emulator *emulator)
{
	emulate_start(emulator, &walk->frame, &walk->guard);
	for (enum column column = 0; !walk->frame.registers && column < COLUMN_FP; column++) {
		uintptr_t value = kept_register(walk, column_register(column));

		if (value)
			emulate_assume(emulator, column_register(column), value);
	}
}

/* x13 or, in later versions, x19. The call stub sets it just before its call. */
unsigned jumps_sender_register(struct guard *guard)
{
	return a64_rd(code_at(guard, hotspot.call_stub_return - 2 * A64_SIZE));
}

uintptr_t jumps_sender_sp(const struct emulator *emulator)
{
	return emulate_register(emulator, jumps_sender_register(emulator->guard));
}

static uintptr_t address_in(const struct emulator *emulator, unsigned name)
{
	return arch_code_address(emulate_register(emulator, name));
}

bool jumps_find_caller(struct walk *walk, struct emulator *emulator, enum emulate_event event,
		       struct frame *caller)
{
	struct guard *guard = &walk->guard;
	unsigned through = emulator->jumped_through;
	uintptr_t jump = emulator->pc - A64_SIZE;

	*caller = emulate_return(emulator);
	if (event == EMULATE_INDIRECT && range_holds(hotspot.interpreter, jump)) {
		/* How an entry such as that of Math.pow returns. */
		if (through == A64_X19 || through == A64_X23)
			caller->pc = address_in(emulator, through);
	} else if (event == EMULATE_INDIRECT &&
		   blob_is_named(guard, blob_find(guard, jump), "Exceptio")) {
		caller->pc = address_in(emulator, A64_EXCEPTION_PC);
	}
	return caller->sp && stub_is_return_address(guard, caller->pc);
}

/* Both adapters jump through x8, but the other's caller has set the register too. */
bool jumps_to_interpreter(const struct emulator *emulator, uintptr_t blob)
{
	return blob_is_named(emulator->guard, blob, "I2C/C2I ") ||
	       blob_is_named(emulator->guard, blob, "MethodHa");
}

/* The only routines that leave by a jump go to an exception handler, with x3 set for it. */
bool jumps_within_routine(const struct emulator *emulator, uintptr_t blob)
{
	return blob_holds_routines(emulator->guard, blob) &&
	       (!address_in(emulator, A64_LR) ||
		address_in(emulator, A64_LR) != address_in(emulator, A64_EXCEPTION_PC));
}

/* It passes its pc in the link register. */
void jumps_leave_deopt_handler(struct emulator *emulator)
{
	(void)emulator;
}
