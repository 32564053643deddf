#include "platform/arch/emulate.h"
#include "platform/base/array.h"
#include "tests/unit/unit.h"
#include "walker/native/inferred.h"

#include <stdlib.h>
#include <string.h>

enum {
	RETURN_ADDRESS = 0x123456,
	CALLERS_RBP = 0xabcdef,
	CODE_SIZE = 96
};

static const struct encoding {
	const char *bytes;
	size_t length;
} encodings[] = {
#define ENCODING(bytes)                                                                            \
	{                                                                                          \
		bytes, sizeof(bytes) - 1                                                           \
	}
	ENCODING("\x55"),				      /* push rbp */
	ENCODING("\x89\x84\x24\x00\xc0\xfe\xff"),	      /* mov [rsp-0x14000], eax */
	ENCODING("\x48\x81\xec\x20\x00\x00\x00"),	      /* sub rsp, 0x20 */
	ENCODING("\x49\xba\x01\x02\x03\x04\x05\x06\x07\x08"), /* mov r10, imm64 */
	ENCODING("\x66\xc7\x40\x10\x01\x00"),		      /* mov word [rax+16], 1 */
	ENCODING("\x85\x05\x00\x00\x00\x01"),		      /* test [rip+...], eax */
	ENCODING("\xf7\xc1\x07\x00\x00\x00"),		      /* test ecx, 7 */
	ENCODING("\xf7\xd9"),				      /* neg ecx */
	ENCODING("\xf0\x83\x44\x24\xc0\x00"),		      /* lock add [rsp-64], 0 */
	ENCODING("\x66\x66\x0f\x1f\x84\x00\x00\x00\x00\x00"), /* nop */
	ENCODING("\x66\x0f\x3a\x44\xc1\x11"),		      /* pclmulqdq */
	ENCODING("\xc5\xf8\x77"),			      /* vzeroupper */
	ENCODING("\xc4\xe3\x7d\x39\xc1\x01"),		      /* vextracti128 */
	ENCODING("\x62\xf1\xfe\x48\x6f\x44\x24\x01"),	      /* vmovdqu64 zmm0, [rsp+64] */
	ENCODING("\x8b\x04\x25\x00\x10\x00\x00"),	      /* mov eax, [0x1000] */
};

START_TEST(instructions_have_the_length_that_an_assembler_gave_them)
{
	uint8_t code[X86_WINDOW] = { 0 };
	struct x86_instruction instruction;

	memcpy(code, encodings[_i].bytes, encodings[_i].length);
	ck_assert(x86_decode(code, &instruction));
	ck_assert_uint_eq(instruction.length, encodings[_i].length);
}
END_TEST

START_TEST(any_bytes_decode_within_the_window)
{
	unsigned seed = 1, decoded = 0;

	for (int i = 0; i < 200000; i++) {
		uint8_t code[X86_WINDOW];
		struct x86_instruction instruction;

		for (size_t at = 0; at < sizeof(code); at++)
			code[at] = at < (size_t)i % 8 ? 0x66 : (uint8_t)rand_r(&seed);
		decoded += x86_decode(code, &instruction) && instruction.length <= 15;
	}
	ck_assert_uint_gt(decoded, 100000);
}
END_TEST

/* Where the code is when interrupted, and how many words it has on the stack there. */
static const struct moment {
	size_t offset, words;
} moments[] = { { 0, 0 },  { 1, 1 },  { 5, 5 },	 { 6, 6 },  { 9, 6 },
		{ 11, 6 }, { 13, 6 }, { 14, 5 }, { 18, 1 }, { 19, 0 } };

START_TEST(the_caller_is_found_from_every_instruction)
{
	static const uint8_t code[CODE_SIZE] = {
		0x55,			/* push rbp */
		0x48, 0x83, 0xec, 0x20, /* sub rsp, 32 */
		0x52,			/* push rdx */
		0x48, 0xff, 0xcd,	/* again: dec rbp */
		0x74, 0x02,		/* je done */
		0xeb, 0xf9,		/* jmp again */
		0x5a,			/* done: pop rdx */
		0x48, 0x83, 0xc4, 0x20, /* add rsp, 32 */
		0x5d,			/* pop rbp */
		0xc3,			/* ret */
	};
	uintptr_t stack[16] = { [14] = RETURN_ADDRESS };
	bool saved = moments[_i].words > 0;
	struct frame frame = { .pc = (uintptr_t)code + moments[_i].offset,
			       .sp = (uintptr_t)&stack[14 - moments[_i].words],
			       .fp = saved ? 99 : CALLERS_RBP };
	struct emulator emulator = { 0 };
	struct guard guard = { 0 };
	int steps = 0;

	stack[13] = saved ? CALLERS_RBP : 77;
	emulate_start(&emulator, &frame, &guard);
	while (emulate_step(&emulator) != EMULATE_RETURN)
		ck_assert_int_lt(steps++, 20);

	struct frame caller = emulate_return(&emulator);

	ck_assert_uint_eq(caller.pc, RETURN_ADDRESS);
	ck_assert_uint_eq(caller.sp, (uintptr_t)&stack[15]);
	ck_assert_uint_eq(caller.fp, CALLERS_RBP);
}
END_TEST

/* At every distance between a loop's exit and a branch inside it. */
START_TEST(no_two_branches_keep_each_other_in_a_loop)
{
	static uint8_t code[2048];
	uintptr_t stack[2] = { RETURN_ADDRESS };
	struct frame frame = { .pc = (uintptr_t)code, .sp = (uintptr_t)stack };
	struct guard guard = { 0 };

	for (int32_t gap = 0; gap < 1500; gap++) {
		struct emulator emulator = { 0 };
		int32_t back = -(gap + 9);
		int steps = 0;

		memset(code, 0x90, sizeof(code));
		memcpy(code, (uint8_t[]){ 0x74, 0x00 }, 2);		    /* je next */
		memcpy(code + 2 + gap, (uint8_t[]){ 0x74, 0x05, 0xe9 }, 3); /* je done; jmp start */
		memcpy(code + 5 + gap, &back, sizeof(back));
		code[9 + gap] = 0xc3; /* done: ret */
		emulate_start(&emulator, &frame, &guard);
		while (steps < 3 * (gap + 4) && emulate_step(&emulator) != EMULATE_RETURN)
			steps++;
		ck_assert_int_eq(steps, 2 * gap + 5);
	}
}
END_TEST

START_TEST(a_stack_pointer_that_cannot_be_known_is_not_guessed)
{
	static const uint8_t code[CODE_SIZE] = { 0x48, 0x03, 0xe1, 0xc3 }; /* add rsp, rcx; ret */
	uintptr_t stack[2] = { RETURN_ADDRESS };
	struct frame frame = { .pc = (uintptr_t)code, .sp = (uintptr_t)stack };
	struct emulator emulator = { 0 };
	struct guard guard = { 0 };

	emulate_start(&emulator, &frame, &guard);
	ck_assert_int_eq(emulate_step(&emulator), EMULATE_STUCK);
}
END_TEST

START_TEST(no_rule_is_inferred_for_a_frame_of_gigabytes)
{
	static const uint8_t codes[][16] = {
		/* sub rsp, 0x7fffffff; add rsp, 0x7fffffff; ret */
		{ 0x48, 0x81, 0xec, 0xff, 0xff, 0xff, 0x7f, 0x48, 0x81, 0xc4, 0xff, 0xff, 0xff,
		  0x7f, 0xc3 },
		/* lea rsp, [rsp - 0x80000000]; ret */
		{ 0x48, 0x8d, 0xa4, 0x24, 0x00, 0x00, 0x00, 0x80, 0xc3 },
	};
	struct inferred_table table;

	ck_assert(inferred_build(codes[_i], sizeof(codes[_i]), &table));
	ck_assert(!table.rows[0].is_known);
	free(table.rows);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, no_rule_is_inferred_for_a_frame_of_gigabytes, 0, 2);
	tcase_add_loop_test(tests, instructions_have_the_length_that_an_assembler_gave_them, 0,
			    ARRAY_COUNT(encodings));
	tcase_add_test(tests, any_bytes_decode_within_the_window);
	tcase_add_loop_test(tests, the_caller_is_found_from_every_instruction, 0,
			    ARRAY_COUNT(moments));
	tcase_add_test(tests, no_two_branches_keep_each_other_in_a_loop);
	tcase_add_test(tests, a_stack_pointer_that_cannot_be_known_is_not_guessed);
}
