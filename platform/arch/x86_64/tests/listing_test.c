#include "consumer/inlining/listing.h"
#include "platform/arch/x86_64/decode.h"
#include "platform/base/array.h"
#include "tests/unit/unit.h"

#include <stdlib.h>
#include <string.h>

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
	static struct guard guard;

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
	/* Others are named by their ends. */
	static const struct {
		uint32_t end, kind, scope, target, sources[3];
	} expected[] = {
		{ .end = 3, .kind = FLOW_NEXT, .scope = 11, .sources = { 15, 13 } },
		{ .end = 5, .kind = FLOW_BRANCH, .target = 16 },
		{ .end = 10, .kind = FLOW_CALL, .scope = 22 },
		{ .end = 11, .kind = FLOW_PADDING },
		{ .end = 13, .kind = FLOW_BRANCH, .target = 3 },
		{ .end = 15, .kind = FLOW_JUMP, .target = 3 },
		{ .end = 16, .kind = FLOW_RETURN, .sources = { 5 } },
	};

	read_code(code, 16, descs, ARRAY_COUNT(descs));

	struct instruction *at = listing_find(&listing, 0), *before = NULL;

	for (size_t i = 0; i < ARRAY_COUNT(expected);
	     i++, before = at, at = listing_next(&listing, at)) {
		const struct instruction *target = listing_target(&listing, at);
		const uint32_t *end = expected[i].sources;

		ck_assert_uint_eq(at->end, expected[i].end);
		ck_assert_uint_eq(at->kind, expected[i].kind);
		ck_assert_uint_eq(at->scope, expected[i].scope);
		ck_assert_uint_eq(target ? target->end : 0, expected[i].target);
		for (struct instruction *source = listing_sources(&listing, at); source;
		     source = source->next_source)
			ck_assert_uint_eq(source->end, *end++);
		ck_assert_uint_eq(*end, 0);
		ck_assert_ptr_eq(listing_find(&listing, at->end - 1), at);
		ck_assert_ptr_eq(listing_previous(&listing, at), before);
	}
	ck_assert_ptr_null(at);
}
END_TEST

START_TEST(any_bytes_are_in_step_again_at_each_pc_desc_and_no_branch_is_missed)
{
	static _Alignas(8) uint8_t code[512];
	struct desc descs[8];
	unsigned seed = (unsigned)_i;

	/* Each 8 bytes hold one of three branches, a constant, or now and then anything. */
	memset(code, 0x90, sizeof(code));
	for (int32_t at = 0; at < 512; at += 8) {
		int32_t kind = rand_r(&seed) % 16, any = rand_r(&seed), to = any % 64 * 8 - at - 6;

		if (kind < 4)
			memcpy(mempcpy(code + at, kind % 2 ? "\x0f\x85" : "\x90\xe9", 2), &to, 4);
		else if (kind < 8)
			memcpy(mempcpy(code + at, "\x90\x90\x90\x90\x75", 5), &to, 1);
		else
			memcpy(mempcpy(code + at, "\xb8", kind < 15 ? 1 : 0), &any, 4);
	}
	for (int i = 0; i < 8; i++)
		descs[i] = (struct desc){ 60 * i + 1 + rand_r(&seed) % 60, 1 + (uint32_t)i, 0 };
	read_code(code, sizeof(code), descs, ARRAY_COUNT(descs));
	for (size_t i = 0; i < ARRAY_COUNT(descs); i++) {
		const struct instruction *at =
			listing_find(&listing, (uint32_t)descs[i].offset - 1);

		ck_assert_uint_eq(at->end, descs[i].offset);
		ck_assert_uint_eq(at->scope, descs[i].scope);
	}

	unsigned branches = 0, sources = 0;

	for (struct instruction *at = listing_find(&listing, 0); at;
	     at = listing_next(&listing, at)) {
		branches += listing_target(&listing, at) != NULL;
		for (struct instruction *source = listing_sources(&listing, at); source;
		     source = source->next_source) {
			ck_assert_uint_eq(source->end + source->distance, at->start);
			sources++;
		}
	}
	ck_assert_uint_gt(branches, 0);
	ck_assert_uint_eq(sources, branches);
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
	tcase_add_loop_test(
		tests, any_bytes_are_in_step_again_at_each_pc_desc_and_no_branch_is_missed, 0, 20);
}
