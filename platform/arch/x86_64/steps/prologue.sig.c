#include "walker/native/prologue.h"

#include "platform/arch/emulate.h"
#include "walker/native/reader.h"

enum {
	WORD = sizeof(uintptr_t),
	MAX_INSTRUCTIONS = 48,
	MAX_FUNCTION_BYTES = 1 << 16,
	MAX_PUSHED_ARGUMENTS = 8,
};

/* sub rsp, register; and rsp, -n. A match inside another instruction only costs the answer. */
static bool may_resize_frame(struct guard *guard, uintptr_t function, uintptr_t pc)
{
	struct reader code = reader_at(guard, function, pc - function);
	uint32_t window = 0;

	while (reader_has_more(&code) && !code.failed) {
		window = (window << 8 | reader_byte(&code)) & 0xffffff;
		if ((window & 0xfbffc7) == 0x4829c4 || (window & 0xfffdff) == 0x4881e4)
			return true;
	}
	return code.failed;
}

static bool decode_at(struct guard *guard, uintptr_t pc, struct x86_instruction *instruction)
{
	uint8_t code[X86_WINDOW] = { 0 };

	return guard_copy(guard, code, pc, 2 * WORD) && x86_decode(code, instruction);
}

/* How far the prologue takes rsp below rbp, or -1 if it does not set rbp. */
static int64_t frame_size(struct guard *guard, uintptr_t pc, uintptr_t end)
{
	struct x86_instruction next;
	int64_t size = -1;

	for (int i = 0; i < MAX_INSTRUCTIONS && pc < end && decode_at(guard, pc, &next);
	     i++, pc += next.length) {
		bool is_on_rsp = next.wide && !next.memory && next.base == X86_RSP;

		if (next.map != X86_ONE_BYTE)
			continue;
		if (next.opcode == 0x89 && !next.memory && next.reg == X86_RSP &&
		    next.base == X86_RBP)
			size = 0;
		else if (size < 0)
			continue;
		else if ((next.opcode & 0xf8) == 0x50)
			size += WORD;
		else if ((next.opcode | 2) == 0x83 && is_on_rsp)
			return size + (next.reg % 8 == 5 ? next.immediate : -next.immediate);
		else if (next.opcode == 0xe8 || next.opcode == 0xff || next.opcode == 0xc3)
			break;
	}
	return size;
}

uintptr_t prologue_find_fp(struct guard *guard, uintptr_t function, const struct frame *frame)
{
	if (frame->pc - function > MAX_FUNCTION_BYTES ||
	    may_resize_frame(guard, function, frame->pc))
		return 0;

	int64_t size = frame_size(guard, function, frame->pc);
	uintptr_t callee;

	/* Arguments are pushed in pairs, to keep the stack aligned. */
	for (int pushed = 0; size >= 0 && pushed <= MAX_PUSHED_ARGUMENTS; pushed += 2) {
		uintptr_t fp = frame->sp + (uintptr_t)size + (uintptr_t)pushed * WORD;

		if (code_follows_call(guard, guard_read(guard, fp + WORD).value, &callee))
			return fp;
	}
	return 0;
}

/* A call leaves it on the stack. */
uintptr_t prologue_find_return(struct guard *guard, uintptr_t function, uintptr_t callers_sp)
{
	(void)guard, (void)function, (void)callers_sp;
	return 0;
}
