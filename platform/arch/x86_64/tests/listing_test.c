#include "consumer/inlining/listing.h"
#include "platform/arch/x86_64/decode.h"
#include "platform/base/array.h"
#include "tests/unit/unit.h"

#include <stdlib.h>

/* As the VM lays one out. */
struct desc {
	int32_t offset;
	uint32_t scope;
	uint64_t rest;
};

static struct listing listing;

static void read_code(const uint8_t *code, size_t size, const struct desc *descs, uint32_t count)
{
	struct pc_descs pc_descs = { (uintptr_t)code, (uintptr_t)descs, count, (uint32_t)size };
	struct guard guard = { 0 };

	ck_assert(listing_read(&listing, &guard, &pc_descs,
			       (struct address_range){ (uintptr_t)code, (uintptr_t)code + size }));
}

START_TEST(instructions_have_their_kinds_pc_descs_and_branches)
{
	static _Alignas(8) const uint8_t code[24] = {
		0x48, 0xff, 0xc9,	      /* again: dec rcx */
		0x74, 0x0a,		      /* je done */
		0xe8, 0x00, 0x10, 0x00, 0x00, /* call far away */
		0x90,			      /* nop */
		0x75, 0xf3,		      /* jne again */
		0xeb, 0xf1,		      /* jmp again */
		0xc3,			      /* done: ret */
	};
	static const struct desc descs[] = { { 3, 11, 0 }, { 10, 22, 0 } };
	static const struct instruction expected[] = {
		{ .end = 0 },
		{ .end = 3, .kind = FLOW_NEXT, .scope = 11, .first_source = 6 },
		{ .end = 5, .kind = FLOW_BRANCH, .target = 7 },
		{ .end = 10, .kind = FLOW_CALL, .scope = 22 },
		{ .end = 11, .kind = FLOW_PADDING },
		{ .end = 13, .kind = FLOW_BRANCH, .target = 1 },
		{ .end = 15, .kind = FLOW_JUMP, .target = 1, .next_source = 5 },
		{ .end = 16, .kind = FLOW_RETURN, .first_source = 2 },
	};

	read_code(code, 16, descs, ARRAY_COUNT(descs));
	ck_assert_uint_eq(listing.count, ARRAY_COUNT(expected));
	for (size_t i = 1; i < listing.count; i++) {
		const struct instruction *found = &listing.instructions[i];

		ck_assert_uint_eq(found->end, expected[i].end);
		ck_assert_uint_eq(found->kind, expected[i].kind);
		ck_assert_uint_eq(found->scope, expected[i].scope);
		ck_assert_uint_eq(found->target, expected[i].target);
		ck_assert_uint_eq(found->first_source, expected[i].first_source);
		ck_assert_uint_eq(found->next_source, expected[i].next_source);
		ck_assert_uint_eq(listing_find(&listing, found->end - 1), i);
	}
	ck_assert_uint_eq(listing_find(&listing, 16), 0);
}
END_TEST

START_TEST(any_bytes_are_in_step_again_at_each_pc_desc)
{
	static _Alignas(8) uint8_t code[512];
	struct desc descs[8];
	unsigned seed = (unsigned)_i;

	for (size_t i = 0; i < sizeof(code); i++)
		code[i] = (uint8_t)rand_r(&seed);
	for (int i = 0; i < 8; i++)
		descs[i] = (struct desc){ 60 * i + 1 + rand_r(&seed) % 60, 1 + (uint32_t)i, 0 };
	read_code(code, sizeof(code), descs, ARRAY_COUNT(descs));
	for (size_t i = 0; i < ARRAY_COUNT(descs); i++) {
		uint32_t index = listing_find(&listing, (uint32_t)descs[i].offset - 1);

		ck_assert_uint_eq(listing.instructions[index].end, descs[i].offset);
		ck_assert_uint_eq(listing.instructions[index].scope, descs[i].scope);
	}
	for (size_t i = 1; i < listing.count; i++) {
		const struct instruction *at = &listing.instructions[i];

		ck_assert_uint_gt(at->end, at[-1].end);
		if (at->target)
			ck_assert_uint_eq(listing.instructions[at->target - 1].end,
					  at->end + at->distance);
	}
}
END_TEST

/* An opcode's first instruction goes to the decoder, and later ones past it. */
START_TEST(the_quick_way_agrees_with_the_decoder)
{
	unsigned seed = 1;

	for (int i = 0; i < 300000; i++) {
		uint8_t code[FLOW_WINDOW];
		struct x86_instruction op;
		struct flow flow;

		for (size_t at = 0; at < sizeof(code); at++)
			code[at] = (uint8_t)rand_r(&seed);
		if (i & 1)
			code[0] = 0x40 | (code[0] & 15);
		if (i & 2)
			code[i & 1] = 0x0f;

		bool is_valid = x86_decode(code, &op);

		if (flow_decode(code, &flow) != is_valid ||
		    (is_valid && (flow.length != op.length ||
				  (flow.is_direct && flow.distance != op.immediate))))
			ck_abort_msg("%02x %02x %02x %02x", code[0], code[1], code[2], code[3]);
	}
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_test(tests, the_quick_way_agrees_with_the_decoder);
	tcase_add_test(tests, instructions_have_their_kinds_pc_descs_and_branches);
	tcase_add_loop_test(tests, any_bytes_are_in_step_again_at_each_pc_desc, 0, 20);
}
