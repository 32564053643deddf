#include "walker/native/scan.h"

#include "platform/arch/emulate.h"
#include "walker/native/row.h"

#define MOV_X8_SIGRETURN UINT32_C(0xd2801168)
#define MOV_X8_EXIT UINT32_C(0xd2800ba8)
#define MOV_FP_ZERO UINT32_C(0xd280001d)
#define MOV_LR_ZERO UINT32_C(0xd280001e)
#define MOV_X0_SP UINT32_C(0x910003e0)
#define MOV_X21_X0 UINT32_C(0xaa0003f5)
#define MOV_X16_X21 UINT32_C(0xaa1503f0)
#define BR_X21 UINT32_C(0xd61f02a0)
/* stp x16, x30, [sp, -16]! */
#define PUSH_FOR_RESOLVER UINT32_C(0xa9bf7bf0)

enum {
	MAX_PATHS = 3,
	MAX_ENTRY_INSTRUCTIONS = 16,
	MAX_PLT_INSTRUCTIONS = 6,
};

static uint32_t code_from(struct guard *guard, uintptr_t pc, int instructions)
{
	return code_at(guard, pc + (uintptr_t)instructions * A64_SIZE);
}

/* Looks back no further than the end of the function before. */
static bool comes_after(struct guard *guard, uintptr_t pc, uint32_t wanted, int most)
{
	for (int back = 1; back <= most; back++) {
		uint32_t word = code_from(guard, pc, -back);

		if (word == wanted || a64_branch_of(word).kind >= FLOW_JUMP)
			return word == wanted;
	}
	return false;
}

bool scan_is_signal_trampoline(struct guard *guard, const struct frame *frame)
{
	for (int done = 0; done <= 1; done++)
		if (code_from(guard, frame->pc, -done) == MOV_X8_SIGRETURN &&
		    code_from(guard, frame->pc, 1 - done) == A64_SVC)
			return true;
	return false;
}

/* From _dl_start, or from _dl_init just before the jump to the program. */
static bool returns_to_loader_entry(struct guard *guard, uintptr_t pc)
{
	return (code_from(guard, pc, -2) == MOV_X0_SP && code_at(guard, pc) == MOV_X21_X0) ||
	       code_from(guard, pc, 2) == BR_X21 || code_from(guard, pc, 2) == MOV_X16_X21;
}

/* Go's handler also pushes the link register here, which its rules do not tell. Such a stack stays
 * broken. */
bool scan_is_injected(struct guard *guard, uintptr_t function)
{
	(void)guard;
	(void)function;
	return false;
}

bool scan_is_root(struct guard *guard, const struct frame *frame)
{
	if (frame->registers)
		return false;
	/* A program's entry, and a thread's in musl. */
	return (comes_after(guard, frame->pc, MOV_FP_ZERO, MAX_ENTRY_INSTRUCTIONS) &&
		comes_after(guard, frame->pc, MOV_LR_ZERO, MAX_ENTRY_INSTRUCTIONS)) ||
	       code_at(guard, frame->pc) == MOV_X8_EXIT ||
	       returns_to_loader_entry(guard, frame->pc);
}

/* Compilers make a tail call through x16 or x17, as a PLT does. Any other jump is taken
 * for a switch, whose first case follows it. */
static bool leaves_by_jump(struct emulator *emulator)
{
	if (emulator->jumped_through != A64_X16 && emulator->jumped_through != A64_X17)
		return false;
	if (comes_after(emulator->guard, emulator->pc - A64_SIZE, PUSH_FOR_RESOLVER,
			MAX_PLT_INSTRUCTIONS))
		emulator->value[A64_SP] += 2 * sizeof(uintptr_t);
	return true;
}

/* A call may never return, and then other code follows it; so beyond a call the path may only do
 * what an epilogue does. */
static bool run_to_return(struct emulator *emulator, enum scan_reach reach)
{
	bool has_called = false;

	for (int i = 0; i < (int)reach; i++) {
		bool calls = code_calls_away(emulator->guard, emulator->pc);
		uintptr_t sp = emulate_sp(emulator);
		enum emulate_event event = emulate_step(emulator);

		if (event == EMULATE_RETURN)
			return true;
		if (event == EMULATE_STUCK ||
		    (has_called && (event >= EMULATE_JUMP || emulate_sp(emulator) < sp)))
			return false;
		if (event == EMULATE_INDIRECT && leaves_by_jump(emulator))
			return true;
		has_called |= calls;
	}
	return false;
}

/* Keeps track of the registers that the path left as they were. */
static void track_registers(struct native_cursor *cursor, const struct frame *frame,
			    const struct emulator *emulator)
{
	row_start_tracking(cursor, frame->registers);
	for (enum column column = 0; frame->registers && column < COLUMN_FP; column++)
		if (emulate_register(emulator, column_register(column)) !=
		    frame->registers[column_register(column)])
			cursor->saved_at[column] = 0;
}

bool scan_step(struct native_cursor *cursor, struct frame *frame, enum scan_reach reach)
{
	struct emulator emulator = { 0 };

	for (int i = 0; i < MAX_PATHS; i++) {
		emulate_start(&emulator, frame, cursor->guard);
		if (!run_to_return(&emulator, reach))
			continue;

		struct frame caller = emulate_return(&emulator);

		if (row_leads_upwards(frame, &caller) &&
		    code_follows_call(cursor->guard, caller.pc, &(uintptr_t){ 0 })) {
			track_registers(cursor, frame, &emulator);
			cursor->saved_for = caller.sp;
			*frame = caller;
			return true;
		}
	}
	return false;
}
