#include "platform/arch/emulate.h"
#include "platform/base/array.h"
#include "tests/unit/unit.h"
#include "walker/native/row.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define ASSEMBLE(name, text)                                                                       \
	__attribute__((visibility("hidden"))) extern const uint32_t name[], name##_end[];          \
	__asm__(".pushsection .text; .balign 8\n" #name ":\n" text "\n" #name "_end: .popsection")

enum {
	CALLERS_FP = 0xabcde0,
	RETURN_ADDRESS = 0x123454,
	STACK_WORDS = 2048,
	MAX_STEPS = 100,
};

/* The ways in which HotSpot makes and drops a frame. None has a branch. */
ASSEMBLE(small_frame, "sub sp, sp, 48; stp x29, x30, [sp, 32]; mov x29, 7; mov x30, 8\n"
		      "ldp x29, x30, [sp, 32]; add sp, sp, 48; ret");
ASSEMBLE(large_frame, "paciaz; stp x29, x30, [sp, -16]!; mov x8, 0x1230; sub sp, sp, x8\n"
		      "mov x30, 8; orr x8, xzr, 0x1000; add x8, x8, 0x230; add sp, sp, x8\n"
		      "ldp x29, x30, [sp], 16; autiaz; ret");
ASSEMBLE(saves_vectors,
	 "stp x29, x30, [sp, -16]!; mov x8, -32; sub sp, sp, 32\n"
	 "st1 {v0.1d-v3.1d}, [sp], x8; st1 {v4.1d-v7.1d}, [sp]; str q0, [sp, -16]!\n"
	 "ldr q0, [sp], 16; ld1 {v0.2d-v3.2d}, [sp], 64; ldp x29, x30, [sp], 16; ret");
ASSEMBLE(aligns_stack, "stp x29, x30, [sp, -16]!; mov x29, sp; umov w1, v0.b[0]\n"
		       "sub x8, sp, w1, uxtw 3; and sp, x8, -64; mov x30, 8\n"
		       "mov sp, x29; ldp x29, x30, [sp], 16; ret");
ASSEMBLE(keeps_link_aside, "mov x23, x30; mov x30, 8; mov x9, sp; sub sp, sp, 64; mov sp, x9\n"
			   "mov x30, x23; br x30");

static const struct code {
	const uint32_t *start, *end;
} codes[] = { { small_frame, small_frame_end },
	      { large_frame, large_frame_end },
	      { saves_vectors, saves_vectors_end },
	      { aligns_stack, aligns_stack_end },
	      { keeps_link_aside, keeps_link_aside_end } };

static _Alignas(16) uintptr_t stack[STACK_WORDS];
static struct {
	const struct code *code;
	size_t stop;
	ucontext_t outside;
	struct frame caller;
} trial;

static struct frame caller_of(const struct frame *frame)
{
	struct guard guard = { .stack_low = frame->sp,
			       .stack_high = (uintptr_t)(stack + STACK_WORDS) };
	struct emulator emulator = { 0 };

	emulate_start(&emulator, frame, &guard);
	for (int steps = 0; steps < MAX_STEPS; steps++)
		if (emulate_step(&emulator) == EMULATE_RETURN)
			return emulate_return(&emulator);
	return (struct frame){ 0 };
}

static uint32_t *copy;

/* The first signal sends the thread into the copy, and the copy's trap sends it back. */
static void on_trap(int signo, siginfo_t *info, void *argument)
{
	ucontext_t *context = argument;
	struct frame frame = frame_interrupted(context);

	(void)signo, (void)info;
	if (frame.pc == (uintptr_t)(copy + trial.stop)) {
		/* What the copy has yet to run. */
		frame.pc = (uintptr_t)(trial.code->start + trial.stop);
		trial.caller = caller_of(&frame);
		memcpy(context_registers(context), context_registers(&trial.outside),
		       SAVED_REGISTERS * sizeof(saved_register));
		return;
	}
	trial.outside = *context;
	frame = (struct frame){ (uintptr_t)copy, (uintptr_t)(stack + STACK_WORDS), CALLERS_FP,
				NULL };
	frame_put_in_context(&frame, context);
	context->uc_mcontext.regs[A64_LR] = RETURN_ADDRESS;
}

/* The processor runs the code up to each instruction, and the emulator from there. */
START_TEST(the_caller_is_found_from_every_instruction)
{
	static char handler_stack[1 << 17];

	copy = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1,
		    0);
	sigaltstack(&(stack_t){ .ss_sp = handler_stack, .ss_size = sizeof(handler_stack) }, NULL);
	sigaction(
		SIGILL,
		&(struct sigaction){ .sa_sigaction = on_trap, .sa_flags = SA_SIGINFO | SA_ONSTACK },
		NULL);
	trial.code = &codes[_i];
	for (trial.stop = 0; trial.code->start + trial.stop < trial.code->end; trial.stop++) {
		memcpy(copy, trial.code->start, trial.stop * A64_SIZE);
		copy[trial.stop] = 0;
		__builtin___clear_cache((char *)copy, (char *)(copy + trial.stop + 1));
		memset(stack, 0x5a, sizeof(stack));
		trial.caller = (struct frame){ 0 };
		raise(SIGILL);
		ck_assert_msg(trial.caller.pc == RETURN_ADDRESS && trial.caller.fp == CALLERS_FP &&
				      trial.caller.sp == (uintptr_t)(stack + STACK_WORDS),
			      "from instruction %zu", trial.stop);
	}
}
END_TEST

ASSEMBLE(loses_sp, "ldr x1, [x0]; sub sp, sp, x1; ret");
ASSEMBLE(loses_link, "bl .; ret");

START_TEST(what_cannot_be_known_is_not_guessed)
{
	saved_register registers[SAVED_REGISTERS] = { [A64_LR] = RETURN_ADDRESS };
	struct frame frame = { (uintptr_t)(_i ? loses_sp : loses_link), (uintptr_t)stack, 0,
			       registers };

	ck_assert_uint_eq(caller_of(&frame).pc, 0);
}
END_TEST

ASSEMBLE(near_call, "bl small_frame");
ASSEMBLE(far_call, "adrp x8, small_frame; add x8, x8, :lo12:small_frame; blr x8");
ASSEMBLE(moved_call, "mov x8, 0x1234; movk x8, 0x5678, lsl 16; movk x8, 0x9a, lsl 32; blr x8");
ASSEMBLE(trampoline, "ldr x8, 1f; br x8; 1: .quad 0x4321");
ASSEMBLE(trampoline_call, "bl trampoline");
ASSEMBLE(virtual_call, "ldr x30, [x12, 64]; blr x30");
ASSEMBLE(static_stub, "isb; mov x12, 1; movk x12, 2, lsl 16; movk x12, 3, lsl 32\n"
		      "mov x8, 1; movk x8, 2, lsl 16; movk x8, 3, lsl 32; br x8");

START_TEST(calls_and_their_stubs_are_known)
{
	const struct {
		const uint32_t *end;
		uintptr_t target;
	} calls[] = { { near_call_end, (uintptr_t)small_frame },
		      { far_call_end, (uintptr_t)small_frame },
		      { moved_call_end, 0x9a56781234 },
		      { trampoline_call_end, 0x4321 },
		      { virtual_call_end, 0 } };
	struct guard guard = { 0 };
	uintptr_t target;

	for (size_t i = 0; i < ARRAY_COUNT(calls); i++) {
		ck_assert(code_follows_call(&guard, (uintptr_t)calls[i].end, &target));
		ck_assert_uint_eq(target, calls[i].target);
	}
	ck_assert(!code_follows_call(&guard, (uintptr_t)static_stub_end, &target));
	for (const uint32_t *at = static_stub; at < static_stub_end; at++)
		ck_assert(code_is_static_call_stub(&guard, (uintptr_t)at));
	for (const uint32_t *at = moved_call; at < moved_call_end; at++)
		ck_assert(!code_is_static_call_stub(&guard, (uintptr_t)at));
}
END_TEST

ASSEMBLE(masks, "and x0, x0, -16; and x0, x0, 0x5555555555555555; and x0, x0, 0x00ff00ff00ff00ff\n"
		"and x0, x0, 0xf00000000000000f; and x0, x0, 1; and x0, x0, 0xfffe0001fffe0001");

START_TEST(masks_are_the_assemblers)
{
	static const uint64_t expected[] = {
		(uint64_t)-16,	   0x5555555555555555, 0x00ff00ff00ff00ff, 0xf00000000000000f, 1,
		0xfffe0001fffe0001
	};

	for (size_t i = 0; i < ARRAY_COUNT(expected); i++)
		ck_assert_uint_eq(a64_bitmask(masks[i]), expected[i]);
}
END_TEST

static void on_fault(int signo, siginfo_t *info, void *context)
{
	(void)signo, (void)info, (void)context;
	_exit(1);
}

START_TEST(a_guarded_load_survives_its_fault)
{
	struct sigaction action = { .sa_sigaction = on_fault, .sa_flags = SA_SIGINFO };
	void *page = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct guard guard = { 0 };

	sigaction(SIGSEGV, &action, NULL);
	sigaction(SIGBUS, &action, NULL);
	guard_trap_faults(0);
	guard_allow_trap(&guard, &(sigset_t){ 0 });
	ck_assert(guard.trapped);
	ck_assert(guard_read(&guard, (uintptr_t)page).failed);
	ck_assert_uint_eq(guard_read(&guard, (uintptr_t)&page).value, (uintptr_t)page);
}
END_TEST

START_TEST(the_resolvers_caller_is_above_what_the_plt_pushed)
{
	uintptr_t stack[8] = { [5] = RETURN_ADDRESS };
	struct row row = { .state = { 4 * sizeof(*stack), .cfa_register = DWARF_SP } };
	struct frame frame = { .sp = (uintptr_t)stack };
	struct native_cursor cursor = { .guard = &(struct guard){ 0 } };
	struct rule rule;

	row.state.saved[COLUMN_RETURN] = (struct saved){ AT_CFA_OFFSET, sizeof(*stack) };
	ck_assert(row_pack(&row, &rule));
	ck_assert_int_eq(rule_apply(rule, &cursor, &frame), NATIVE_STEPPED);
	ck_assert_uint_eq(frame.pc, RETURN_ADDRESS);
	ck_assert_uint_eq(frame.sp, (uintptr_t)&stack[6]);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, the_caller_is_found_from_every_instruction, 0,
			    ARRAY_COUNT(codes));
	tcase_add_loop_test(tests, what_cannot_be_known_is_not_guessed, 0, 2);
	tcase_add_test(tests, calls_and_their_stubs_are_known);
	tcase_add_test(tests, the_resolvers_caller_is_above_what_the_plt_pushed);
	tcase_add_test(tests, masks_are_the_assemblers);
	tcase_add_test(tests, a_guarded_load_survives_its_fault);
}
