#include "walker/native/scan.h"

#include "platform/arch/emulate.h"
#include "walker/native/reader.h"
#include "walker/native/row.h"

enum {
	WORD = sizeof(uintptr_t),
	MAX_PATHS = 3,
	MAX_NESTED_CALLS = 4,
	MAX_ENTRY_POINT_BYTES = 64,
};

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

/* mov $SYS_rt_sigreturn,%rax; syscall */
bool scan_is_signal_trampoline(struct guard *guard, const struct frame *frame)
{
	for (uintptr_t done = 0; done <= 7; done += 7)
		if (CODE_IS(guard, frame->pc - done, 0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05))
			return true;
	return false;
}

/* Only such a one must keep the flags: push %rbp; mov %rsp,%rbp; pushf */
bool scan_is_injected(struct guard *guard, uintptr_t function)
{
	return CODE_IS(guard, function, 0x55, 0x48, 0x89, 0xe5, 0x9c);
}

/* glibc's clone and clone3 end in: syscall; test %rax,%rax; jl error; jz child; ret */
static bool is_just_after_clone(struct guard *guard, uintptr_t pc)
{
	static const uint8_t after_syscall[] = { 2, 5, 7 };

	for (size_t i = 0; i < sizeof(after_syscall); i++)
		if (CODE_IS(guard, pc - after_syscall[i], 0x0f, 0x05, 0x48, 0x85, 0xc0, 0x7c, -1,
			    0x74, -1, 0xc3))
			return true;
	return false;
}

/* xor %ebp,%ebp; mov %rdx,%r9; pop %rsi; ... call __libc_start_main; hlt */
static bool returns_to_program_entry(struct guard *guard, uintptr_t pc)
{
	if (!CODE_IS(guard, pc, 0xf4))
		return false;
	for (uintptr_t entry = pc - MAX_ENTRY_POINT_BYTES; entry < pc; entry++)
		if (CODE_IS(guard, entry, 0x31, 0xed, 0x49, 0x89, 0xd1, 0x5e))
			return true;
	return false;
}

/* musl's is: xor %rbp,%rbp; mov %rsp,%rdi; lea _DYNAMIC(%rip),%rsi; and $-16,%rsp; call */
static bool returns_to_musl_entry(struct guard *guard, uintptr_t pc)
{
	return CODE_IS(guard, pc - 22, 0x48, 0x31, 0xed, 0x48, 0x89, 0xe7, 0x48, -1, -1, -1, -1, -1,
		       -1, 0x48, 0x83, 0xe4, 0xf0, 0xe8);
}

/* In musl's clone: mov %eax,%edi; xor %eax,%eax; mov $SYS_exit,%al; syscall */
static bool returns_to_thread_exit(struct guard *guard, uintptr_t pc)
{
	return CODE_IS(guard, pc, 0x89, 0xc7, 0x31, 0xc0, 0xb0, 0x3c, 0x0f, 0x05);
}

/* From _dl_start: mov %rsp,%rdi; call; mov %rax,%r12
 * From _dl_init: lea _dl_fini(%rip),%rdx; mov %r13,%rsp; jmp *%r12 */
static bool returns_to_loader_entry(struct guard *guard, uintptr_t pc)
{
	return CODE_IS(guard, pc - 8, 0x48, 0x89, 0xe7, 0xe8, -1, -1, -1, -1, 0x49, 0x89, 0xc4) ||
	       CODE_IS(guard, pc, 0x48, 0x8d, 0x15, -1, -1, -1, -1, 0x4c, 0x89, 0xec, 0x41, 0xff,
		       0xe4);
}

/* Where makecontext has a function return: mov %rbx,%rsp; mov (%rsp),%rdi */
static bool returns_to_context_end(struct guard *guard, uintptr_t pc)
{
	return CODE_IS(guard, pc, 0x48, 0x89, 0xdc, 0x48, 0x8b, 0x3c, 0x24);
}

bool scan_is_root(struct guard *guard, const struct frame *frame)
{
	if (frame->registers)
		return frame->registers[REG_RAX] == 0 && is_just_after_clone(guard, frame->pc);
	return returns_to_program_entry(guard, frame->pc) ||
	       returns_to_musl_entry(guard, frame->pc) ||
	       returns_to_thread_exit(guard, frame->pc) ||
	       returns_to_loader_entry(guard, frame->pc) ||
	       returns_to_context_end(guard, frame->pc);
}

struct path {
	struct emulator emulator;
	bool has_called, may_be_astray;
};

static struct x86_instruction decode_at(struct guard *guard, uintptr_t pc)
{
	uintptr_t code[X86_WINDOW / WORD] = { 0 };
	struct x86_instruction instruction;

	if (guard_load(guard, pc, &code[0]))
		guard_load(guard, pc + WORD, &code[1]);
	x86_decode((const uint8_t *)code, &instruction);
	return instruction;
}

static bool is_call(const struct x86_instruction *instruction)
{
	return instruction->map == X86_ONE_BYTE &&
	       (instruction->opcode == 0xe8 ||
		(instruction->opcode == 0xff && instruction->reg % 8 == 2));
}

/* A jump through the GOT is a tail call, but after a push from the GOT it is a PLT's way to the
 * resolver, which takes two words off the stack. A jump through a register may be a switch. */
static bool leaves_by_jump(struct emulator *emulator, const struct x86_instruction *jump)
{
	if (jump->base != X86_RIP)
		return false;
	if (CODE_IS(emulator->guard, emulator->pc - jump->length - 6, 0xff, 0x35))
		emulator->value[X86_RSP] += 2 * WORD;
	return true;
}

/* Whether a way leads from the function's start to a return. `*left` counts instructions. */
static bool can_return(struct guard *guard, uintptr_t pc, int *left)
{
	uintptr_t callers[MAX_NESTED_CALLS];
	unsigned depth = 0;

	while (--*left > 0) {
		struct x86_instruction next = decode_at(guard, pc);
		unsigned opcode = next.map == X86_ONE_BYTE && !next.vector ? next.opcode : 0x90;

		pc += next.length;
		if (opcode == 0xc3 && depth == 0)
			return true;
		if (opcode == 0xc3)
			pc = callers[--depth];
		else if (opcode == 0xe8 && depth < MAX_NESTED_CALLS)
			callers[depth++] = pc;
		else if (!next.length || is_call(&next) || opcode == 0xcc || opcode == 0xf4 ||
			 (opcode == 0xff && next.reg % 8 == 4) ||
			 (next.map == X86_0F && !next.vector && next.opcode == 0x0b))
			return false;
		if (opcode == 0xe8 || opcode == 0xe9 || opcode == 0xeb)
			pc += next.immediate;
	}
	return false;
}

/* Runs to where the return address is on top of the stack. A call may never return, and then other
 * code follows it; so beyond such a call the path may only do what an epilogue does. */
static bool run_to_return(struct path *path, enum scan_reach reach)
{
	struct emulator *emulator = &path->emulator;

	for (int left = reach; left > 0; left--) {
		struct x86_instruction next = decode_at(emulator->guard, emulator->pc);
		uintptr_t sp = emulator->value[X86_RSP];
		enum emulate_event event = emulate_step(emulator);

		if (event == EMULATE_RETURN)
			return true;
		if (event == EMULATE_STUCK || event == EMULATE_TABLE)
			return false;
		if (path->may_be_astray && (event == EMULATE_JUMP || event == EMULATE_INDIRECT ||
					    emulator->value[X86_RSP] < sp))
			return false;
		if (event == EMULATE_INDIRECT)
			return leaves_by_jump(emulator, &next);
		if (!is_call(&next))
			continue;
		path->has_called = true;
		path->may_be_astray =
			path->may_be_astray || reach != SCAN_FAR || next.opcode != 0xe8 ||
			!can_return(emulator->guard, emulator->pc + next.immediate, &left);
	}
	return false;
}

/* The ABI aligns the stack at every call, though generated code may not. */
static bool can_be_caller(struct guard *guard, const struct frame *frame,
			  const struct frame *caller, bool passed_a_call)
{
	uintptr_t callee;

	if (!caller->pc || caller->sp <= frame->sp)
		return false;
	if (caller->sp % 16 == 0)
		return !passed_a_call || code_follows_call(guard, caller->pc, &callee);
	return !passed_a_call && code_follows_call(guard, caller->pc, &callee);
}

/* Keeps track of the registers that the path left as they were. Instructions and DWARF give these
 * five the same numbers. */
static void track_registers(struct native_cursor *cursor, const struct frame *frame,
			    const struct emulator *emulator)
{
	row_start_tracking(cursor, frame->registers);
	for (enum column column = 0; frame->registers && column < COLUMN_RBP; column++) {
		unsigned name = column_register(column);

		if (!(emulator->known >> name & 1) ||
		    emulator->value[name] != (uintptr_t) * (const greg_t *)cursor->saved_at[column])
			cursor->saved_at[column] = 0;
	}
}

bool scan_step(struct native_cursor *cursor, struct frame *frame, enum scan_reach reach)
{
	struct guard *guard = cursor->guard;
	struct path path = { 0 };

	for (int i = 0; i < MAX_PATHS; i++) {
		path.has_called = path.may_be_astray = false;
		emulate_start(&path.emulator, frame, guard);
		if (!run_to_return(&path, reach))
			continue;

		struct frame caller = emulate_return(&path.emulator);

		if (can_be_caller(guard, frame, &caller, path.has_called || !frame->registers)) {
			track_registers(cursor, frame, &path.emulator);
			cursor->saved_for = caller.sp;
			*frame = caller;
			return true;
		}
	}
	return false;
}
