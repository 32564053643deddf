#include "walker/native/scan.h"

#include "walker/native/instruction.h"

enum {
	WORD = sizeof(uintptr_t),
	MAX_INSTRUCTIONS = 128,
	MAX_INSTRUCTION_BYTES = 15,
	MAX_PUSHES = 8,
	MAX_FRAME_BYTES = 1 << 20,
};

/* Runs the code ahead without its side effects. Stack addresses are offsets from the frame's sp,
 * and so are the operands of `saved` until the return shows where the CFA is. */
struct simulation {
	const struct frame *frame;
	int64_t sp;
	struct saved saved[COLUMN_COUNT]; /* where each register's value comes from */
	struct {
		int32_t at;
		struct saved value;
	} pushes[MAX_PUSHES];
	unsigned push_count;
	bool has_called;
};

static enum column column_for(unsigned x86)
{
	return x86 == X86_RBP		  ? COLUMN_RBP
	       : x86 == 3 || x86 / 4 == 3 ? column_of(x86)
					  : COLUMN_COUNT;
}

static void assign(struct simulation *run, unsigned x86, struct saved value)
{
	if (column_for(x86) < COLUMN_COUNT)
		run->saved[column_for(x86)] = value;
}

static bool push(struct simulation *run, unsigned x86)
{
	enum column column = column_for(x86);

	if (run->push_count == MAX_PUSHES)
		return false;
	run->sp -= WORD;
	run->pushes[run->push_count].at = (int32_t)run->sp;
	run->pushes[run->push_count].value =
		column == COLUMN_COUNT ? (struct saved){ .where = UNDEFINED }
		: run->saved[column].where == SAME_VALUE
			? (struct saved){ IN_REGISTER, (int32_t)column_register(column) }
			: run->saved[column];
	run->push_count++;
	return true;
}

static struct saved pop(struct simulation *run)
{
	struct saved value = { run->sp >= 0 ? AT_CFA_OFFSET : UNDEFINED, (int32_t)run->sp };

	for (; run->push_count > 0 && run->pushes[run->push_count - 1].at <= run->sp;
	     run->push_count--)
		if (run->pushes[run->push_count - 1].at == run->sp)
			value = run->pushes[run->push_count - 1].value;
	run->sp += WORD;
	return value;
}

static bool leave(struct simulation *run)
{
	struct saved fp = run->saved[COLUMN_RBP];

	if (fp.where != SAME_VALUE && fp.where != IS_CFA_OFFSET)
		return false;
	run->sp = fp.where == SAME_VALUE ? (int64_t)(run->frame->fp - run->frame->sp) : fp.operand;
	if (run->sp < -MAX_FRAME_BYTES || run->sp > MAX_FRAME_BYTES)
		return false;
	run->saved[COLUMN_RBP] = pop(run);
	return true;
}

static bool change_registers(struct simulation *run, struct instruction instruction)
{
	switch (instruction.effect) {
	case EFFECT_WRITE:
		assign(run, instruction.reg, (struct saved){ .where = UNDEFINED });
		return true;
	case EFFECT_PUSH:
		return push(run, instruction.reg);
	case EFFECT_POP:
		assign(run, instruction.reg, pop(run));
		return instruction.reg != X86_RSP;
	case EFFECT_ADD_TO_SP:
		run->sp += instruction.operand;
		return run->sp >= -MAX_FRAME_BYTES && run->sp <= MAX_FRAME_BYTES;
	case EFFECT_SP_TO_FP:
		run->saved[COLUMN_RBP] = (struct saved){ IS_CFA_OFFSET, (int32_t)run->sp };
		return true;
	case EFFECT_LEAVE:
		return leave(run);
	case EFFECT_CALL:
		run->has_called = true;
		return true;
	default:
		return false;
	}
}

/* -1 in `pattern` matches any byte. */
static bool code_matches(struct guard *guard, uintptr_t address, const int16_t *pattern,
			 size_t size)
{
	struct reader code = reader_at(guard, address, size);

	for (size_t i = 0; i < size; i++)
		if (reader_byte(&code) != pattern[i] && pattern[i] >= 0)
			return false;
	return !code.failed;
}

#define CODE_IS(guard, address, ...)                                                               \
	code_matches(guard, address, (const int16_t[]){ __VA_ARGS__ },                             \
		     sizeof((const int16_t[]){ __VA_ARGS__ }) / sizeof(int16_t))

static bool can_end_function(struct instruction instruction)
{
	return instruction.effect != EFFECT_JUMP && instruction.effect != EFFECT_JUMP_THROUGH_GOT &&
	       instruction.effect != EFFECT_BRANCH && instruction.effect != EFFECT_PUSH &&
	       (instruction.effect != EFFECT_ADD_TO_SP || instruction.operand > 0);
}

/* Follows one path to where the return address is on top of the stack. */
static bool run_to_return(struct guard *guard, struct simulation *run, bool take_branches)
{
	struct reader code = reader_at(guard, run->frame->pc, 0);

	for (int i = 0; i < MAX_INSTRUCTIONS; i++) {
		uintptr_t start = code.at;

		code.end = start + MAX_INSTRUCTION_BYTES;

		struct instruction next = instruction_decode(&code);

		if (run->has_called && !can_end_function(next))
			return false;
		if (next.effect == EFFECT_RETURN)
			return true;
		if (next.effect == EFFECT_JUMP_THROUGH_GOT) {
			/* After a push from the GOT it is a PLT's way to the resolver, which takes
			 * two words off the stack. Any other is a tail call. */
			if (CODE_IS(guard, start - 6, 0xff, 0x35))
				run->sp += 2 * WORD;
			return true;
		}
		if (next.effect == EFFECT_JUMP ||
		    (next.effect == EFFECT_BRANCH && take_branches && next.operand > 0))
			code.at += (uintptr_t)next.operand;
		else if (next.effect != EFFECT_BRANCH && !change_registers(run, next))
			return false;
	}
	return false;
}

static bool holds_return_address(struct guard *guard, uintptr_t slot)
{
	uintptr_t pc;

	return guard_load(guard, slot, &pc) && instruction_is_after_call(guard, pc);
}

/* A call may never return, and then the path runs on into other code. So beyond one it has to lead
 * straight to a word that follows a call, and is aligned as the ABI has return addresses. */
static bool row_from_path(struct guard *guard, const struct frame *frame, bool take_branches,
			  struct row *row)
{
	struct simulation run = { .frame = frame };

	if (!run_to_return(guard, &run, take_branches) || run.sp < 0 ||
	    (frame->sp + (uintptr_t)run.sp) % 16 != WORD)
		return false;
	if ((run.has_called || !frame->registers) &&
	    !holds_return_address(guard, frame->sp + (uintptr_t)run.sp))
		return false;
	row->state.cfa_register = DWARF_RSP;
	row->state.cfa_offset = (int32_t)run.sp + WORD;
	run.saved[COLUMN_RIP] = (struct saved){ AT_CFA_OFFSET, (int32_t)run.sp };
	for (enum column column = 0; column < COLUMN_COUNT; column++) {
		struct saved saved = run.saved[column];

		if (saved.where == AT_CFA_OFFSET || saved.where == IS_CFA_OFFSET)
			saved.operand -= row->state.cfa_offset;
		row->state.saved[column] = saved;
	}
	return true;
}

/* glibc's clone and clone3 end in: syscall; test %rax,%rax; jl error; jz child; ret. */
static bool is_newborn_thread(struct guard *guard, const struct frame *frame)
{
	static const uint8_t after_syscall[] = { 2, 5, 7 };

	if (!frame->registers || frame->registers[REG_RAX] != 0)
		return false;
	for (size_t i = 0; i < sizeof(after_syscall); i++)
		if (CODE_IS(guard, frame->pc - after_syscall[i], 0x0f, 0x05, 0x48, 0x85, 0xc0, 0x7c,
			    -1, 0x74, -1, 0xc3))
			return true;
	return false;
}

/* Where the loader's entry point gets back from _dl_start and from _dl_init, and where a function
 * that was given to makecontext returns. */
static bool is_bottom_of_stack(struct guard *guard, const struct frame *frame)
{
	return !frame->registers &&
	       (CODE_IS(guard, frame->pc - 8, 0x48, 0x89, 0xe7, 0xe8, -1, -1, -1, -1, 0x49, 0x89,
			0xc4) ||
		CODE_IS(guard, frame->pc, 0x48, 0x8d, 0x15, -1, -1, -1, -1, 0x4c, 0x89, 0xec, 0x41,
			0xff, 0xe4) ||
		CODE_IS(guard, frame->pc, 0x48, 0x89, 0xdc, 0x48, 0x8b, 0x3c, 0x24));
}

/* mov $SYS_rt_sigreturn,%rax; syscall */
static bool is_signal_trampoline(struct guard *guard, uintptr_t address)
{
	return CODE_IS(guard, address, 0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05);
}

bool scan_find_row(struct guard *guard, const struct frame *frame, struct row *row)
{
	*row = (struct row){ .is_signal_frame = is_signal_trampoline(guard, frame->pc) ||
						is_signal_trampoline(guard, frame->pc - 7) };
	if (row->is_signal_frame)
		return true;
	if (is_newborn_thread(guard, frame) || is_bottom_of_stack(guard, frame)) {
		row->state.saved[COLUMN_RIP].where = UNDEFINED;
		return true;
	}
	return row_from_path(guard, frame, false, row) || row_from_path(guard, frame, true, row);
}
