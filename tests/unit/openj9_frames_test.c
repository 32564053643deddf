/* Each kind of OpenJ9's frames, on a stack that is built here as the VM builds it. Each walk is
 * spelt out: a letter for a method, with its bytecode index or what kind of frame it is. */
#include "tests/unit/unit.h"
#include "walker/openj9/body.h"
#include "walker/openj9/layout.h"
#include "walker/openj9/steps.h"

#include <stdio.h>
#include <string.h>

#define ADDRESS(object) ((uintptr_t)(object))

enum {
	WORD = sizeof(uintptr_t),
	METHODS = 5,
	STACK_WORDS = 256,
	/* In place of a pc. */
	RESOLVE = 5,
	CALL_OUT = 6,
	JNI = 7,
	/* A frame's flags. */
	IS_RESOLVE = 0x80000,
	IS_J2I = 0x10000000,
	IS_CALL_OUT = 0x20000000,
	IS_TRANSITION = 0x40000000,
	RESOLVES_STATIC = 0x100000,
	SYNCHRONIZED = 0x20,
	INVISIBLE = 2,
	/* Of the one compiled body. */
	FRAME_WORDS = 3,
	PROLOGUE_END = 4,
	OWN_CALL = 16,
	INLINED_CALL = 32,
	RETURN = 48,
	NO_CALL = 0x1fff,
};

struct roots {
	uintptr_t sp, arg0, literals, pc;
};

static struct thread {
	uintptr_t unused;
	struct roots roots;
	uintptr_t stack, els, j2i_frame, decompilations, continuation;
} thread, carrier;

static struct els {
	uintptr_t older, machine_sp;
	struct roots i2j;
} els;

static struct stack {
	uintptr_t end, words[STACK_WORDS];
} stacks[2];

struct j2i {
	struct roots i2j;
	uintptr_t previous, flags, return_address, caller_sp;
};

static struct rom {
	uint32_t modifiers;
	uint16_t code_size, temporaries;
	uint8_t arguments, code_size_high, code[64];
} roms[METHODS];

static struct method {
	uintptr_t bytecodes, pool;
} methods[METHODS];

/* A constant pool, its class, and that class's methods. */
static _Alignas(16) uintptr_t pool[2] = { ADDRESS(pool + 1), ADDRESS(methods) };

/* sub $24,%rsp, and later a ret. */
static _Alignas(512) uint8_t code[512] = { 0x48, 0x83, 0xec, FRAME_WORDS *WORD, [RETURN] = 0xc3 };
static uint8_t call_in_pc[8], i2j_return[8], decompiler[8];
static uintptr_t machine_stack[4];

static struct site {
	uintptr_t method;
	uint32_t position;
} __attribute__((packed)) site;

static struct atlas {
	uintptr_t internal_pointers;
	uint16_t count, map_bytes;
	struct map {
		uint16_t offset;
		uint32_t position;
	} __attribute__((packed)) maps[4];
} atlas;

static struct body {
	uintptr_t none, method, start, end, frame_words, atlas, inlined;
} body;

static struct cache {
	uintptr_t left, root, start, end, buckets, bucket, right;
} cache;

static uint32_t position(unsigned call, unsigned bci)
{
	return bci << 15 | call << 2 | 1;
}

static uintptr_t method(char letter)
{
	return ADDRESS(&methods[letter - 'a']);
}

static void describe_layout(void)
{
	openj9 = (struct openj9){
		.thread_sp = offsetof(struct thread, roots.sp),
		.thread_arg0 = offsetof(struct thread, roots.arg0),
		.thread_literals = offsetof(struct thread, roots.literals),
		.thread_pc = offsetof(struct thread, roots.pc),
		.thread_stack = offsetof(struct thread, stack),
		.thread_els = offsetof(struct thread, els),
		.thread_j2i_frame = offsetof(struct thread, j2i_frame),
		.thread_decompilations = offsetof(struct thread, decompilations),
		.thread_continuation = offsetof(struct thread, continuation),
		.continuation_sp = offsetof(struct thread, roots.sp),
		.continuation_arg0 = offsetof(struct thread, roots.arg0),
		.continuation_literals = offsetof(struct thread, roots.literals),
		.continuation_pc = offsetof(struct thread, roots.pc),
		.continuation_stack = offsetof(struct thread, stack),
		.els_machine_sp = offsetof(struct els, machine_sp),
		.els_i2j_state = offsetof(struct els, i2j),
		.i2j_arg0 = offsetof(struct roots, arg0),
		.i2j_literals = offsetof(struct roots, literals),
		.i2j_pc = offsetof(struct roots, pc),
		.j2i_size = sizeof(struct j2i),
		.j2i_previous = offsetof(struct j2i, previous),
		.j2i_flags = offsetof(struct j2i, flags),
		.j2i_return = offsetof(struct j2i, return_address),
		.decompilation_pc = WORD,
		.decompilation_slot = 2 * WORD,
		.body_method = offsetof(struct body, method),
		.body_start = offsetof(struct body, start),
		.body_warm_end = offsetof(struct body, end),
		.body_frame_words = offsetof(struct body, frame_words),
		.body_atlas = offsetof(struct body, atlas),
		.body_inlined = offsetof(struct body, inlined),
		.atlas_size = offsetof(struct atlas, maps),
		.atlas_maps = offsetof(struct atlas, count),
		.atlas_map_bytes = offsetof(struct atlas, map_bytes),
		.site_size = sizeof(site),
		.site_position = offsetof(struct site, position),
		.tree_root = offsetof(struct cache, root),
		.node_right = offsetof(struct cache, right),
		.cache_start = offsetof(struct cache, start),
		.cache_end = offsetof(struct cache, end),
		.cache_buckets = offsetof(struct cache, buckets),
		.method_size = sizeof(struct method),
		.method_pool = offsetof(struct method, pool),
		.rom_size = offsetof(struct rom, code),
		.rom_code_size = offsetof(struct rom, code_size),
		.rom_code_size_high = offsetof(struct rom, code_size_high),
		.rom_arguments = offsetof(struct rom, arguments),
		.rom_temporaries = offsetof(struct rom, temporaries),
		.is_object_constructor = 0x400000,
		.resolve_frame = IS_RESOLVE,
		.j2i_frame = IS_J2I,
		.call_out_frame = IS_CALL_OUT,
		.native_transition = IS_TRANSITION,
		.resolve_kinds = 0xf00000,
		.resolves_static = RESOLVES_STATIC,
		.returns_from_jit = 17,
		.throws = 15,
		.loop_arg0 = offsetof(struct roots, arg0),
		.loop_literals = offsetof(struct roots, literals),
		.i2j_return_count = 1,
		.i2j_returns = { ADDRESS(i2j_return) },
		.call_in_pc = ADDRESS(call_in_pc),
		.code_caches = ADDRESS(&cache),
		.entry_frame_size = WORD,
	};
}

static uintptr_t push(uintptr_t word)
{
	thread.roots.sp -= WORD;
	*(uintptr_t *)thread.roots.sp = word;
	return thread.roots.sp;
}

static void save_roots(uintptr_t tags)
{
	push(thread.roots.arg0 | tags);
	push(thread.roots.pc);
	push(thread.roots.literals);
}

static void call_in(struct stack *stack)
{
	stack->end = ADDRESS(stack->words + STACK_WORDS);
	thread.stack = ADDRESS(stack);
	thread.roots = (struct roots){ .sp = stack->end };
	save_roots(INVISIBLE);
	push(0);
	push(0);
	thread.roots = (struct roots){ thread.roots.sp, stack->end - WORD, 0, ADDRESS(call_in_pc) };
}

/* Each method has one argument and one temporary. The body is d's, with e inlined at bytecode 9. */
static void start_vm(void)
{
	describe_layout();
	for (int i = 0; i < METHODS; i++) {
		roms[i] = (struct rom){ .code_size = sizeof(roms[i].code),
					.temporaries = 1,
					.arguments = 1 };
		methods[i] = (struct method){ ADDRESS(roms[i].code), ADDRESS(pool) };
	}
	site = (struct site){ method('e'), position(NO_CALL, 9) };
	atlas = (struct atlas){ .count = 4,
				.maps = { { 0, position(NO_CALL, 0) },
					  { OWN_CALL - 1, position(NO_CALL, 4) },
					  { INLINED_CALL - 1, position(0, 2) },
					  { INLINED_CALL + 4, position(0, 5) } } };
	body = (struct body){ 0,	   method('d'),	    ADDRESS(code), ADDRESS(code + 64),
			      FRAME_WORDS, ADDRESS(&atlas), ADDRESS(&site) };
	cache = (struct cache){ 0,
				ADDRESS(&cache),
				ADDRESS(code),
				ADDRESS(code + sizeof(code)),
				ADDRESS(&cache.bucket),
				ADDRESS(&body) | 1,
				0 };
	els.machine_sp = ADDRESS(machine_stack);
	thread.els = ADDRESS(&els);
	call_in(stacks);
}

static void run_at(char letter, uintptr_t arg0, int bci)
{
	thread.roots = (struct roots){ thread.roots.sp, arg0, method(letter),
				       methods[letter - 'a'].bytecodes + bci };
}

static void interpret(char letter, int bci)
{
	uintptr_t arg0 = push(0);

	push(0);
	if (roms[letter - 'a'].modifiers & SYNCHRONIZED)
		push(0);
	save_roots(0);
	run_at(letter, arg0, bci);
}

static void call_native(char letter, uintptr_t tags)
{
	uintptr_t arg0 = push(0);

	save_roots(tags);
	push(0);
	push(method(letter));
	thread.roots = (struct roots){ thread.roots.sp, arg0, 0, JNI };
}

/* Returns where the return address is. */
static uintptr_t enter_compiled(uintptr_t return_address)
{
	uintptr_t slot = push(return_address);

	thread.roots.sp -= (uintptr_t)FRAME_WORDS * WORD;
	return slot;
}

static uintptr_t call_compiled(void)
{
	els.i2j = thread.roots;
	return enter_compiled(ADDRESS(i2j_return));
}

static void interpret_from_compiled(char letter, int bci, int offset)
{
	uintptr_t caller_sp = thread.roots.sp, arg0 = caller_sp;

	push(0);
	thread.roots.sp -= sizeof(struct j2i);
	*(struct j2i *)thread.roots.sp = (struct j2i){ els.i2j, thread.j2i_frame, IS_J2I,
						       ADDRESS(code + offset), caller_sp };
	thread.j2i_frame = thread.roots.sp + sizeof(struct j2i) - WORD;
	run_at(letter, arg0, bci);
}

static void resolve(int offset, uintptr_t kind)
{
	uintptr_t base = push(thread.roots.sp | INVISIBLE);

	push(ADDRESS(code + offset));
	push(0);
	push(IS_RESOLVE | kind);
	push(0);
	thread.roots = (struct roots){ thread.roots.sp, base, 0, RESOLVE };
}

static void spell_method(FILE *out, uintptr_t address, int bci)
{
	fprintf(out, bci < 0 || bci == TRACE_NO_BCI ? "%c " : "%c%d ",
		(int)('a' + (address - method('a')) / sizeof(*methods)), bci);
}

static void spell_body(FILE *out, struct guard *guard, const struct found *found)
{
	struct body_position at =
		body_position_at(guard, found->blob, found->pc, found->site_kind == SITE_SAFEPOINT);
	struct body_scope scope = { .parent = at.position };

	fputs(at.is_partial ? "[? " : "[", out);
	while (scope.parent && body_scope_at(guard, found->blob, scope.parent, &scope))
		spell_method(out, scope.method, scope.bci);
	fputs("] ", out);
}

/* It ends in C at the first call-in, or in "broken". */
static const char *spell_from(struct walk *walk)
{
	static char text[256];
	FILE *out = fmemopen(text, sizeof(text), "w");
	struct found found;

	while (!walk->ended && walk->openj9.place != OPENJ9_IN_NATIVE) {
		walk_step(walk, &found, 1);
		if (found.kind == FOUND_INTERPRETED)
			spell_method(out, found.method, found.bci);
		else if (found.kind == FOUND_BODY)
			spell_body(out, &walk->guard, &found);
		else if (found.kind == FOUND_CARRIER)
			fputs("carrier ", out);
	}
	fputs(walk->gap ? "broken" : "C", out);
	fclose(out);
	return text;
}

static struct walk *start_at(uintptr_t pc, uintptr_t sp)
{
	static const saved_register registers[SAVED_REGISTERS];
	static struct walk walk;

	walk = (struct walk){ .frame = { pc, sp, 0, pc ? registers : NULL },
			      .native = { &walk.guard, .unclaimed = true } };
	openj9_start(&walk, ADDRESS(&thread));
	return &walk;
}

static const char *spell(void)
{
	return spell_from(start_at(0, 0));
}

START_TEST(interpreted_native_and_call_in_frames)
{
	start_vm();
	roms[1].modifiers = SYNCHRONIZED;
	interpret('a', 3);
	interpret('b', 7);
	ck_assert_str_eq(spell(), "b7 a3 C");
	call_native('c', 0);
	ck_assert_str_eq(spell(), "c b7 a3 C");
}
END_TEST

START_TEST(an_invisible_frame_is_passed_and_an_interface_call_is_at_its_prefix)
{
	start_vm();
	roms[0].code[5] = 185;
	interpret('a', 5);
	call_native('c', INVISIBLE);
	ck_assert_str_eq(spell(), "a3 C");
}
END_TEST

START_TEST(compiled_and_interpreted_frames_alternate)
{
	start_vm();
	interpret('a', 1);
	call_compiled();
	enter_compiled(ADDRESS(code + OWN_CALL));
	interpret_from_compiled('b', 2, INLINED_CALL);
	call_compiled();
	interpret_from_compiled('c', 3, OWN_CALL);
	ck_assert_str_eq(spell(), "c3 [d4 ] b2 [e2 d9 ] [d4 ] a1 C");
}
END_TEST

START_TEST(a_resolve_frame_leads_past_what_the_glue_pushed)
{
	start_vm();
	interpret('a', 1);
	call_compiled();
	push(0);
	resolve(INLINED_CALL, RESOLVES_STATIC);
	ck_assert_str_eq(spell(), "[e2 d9 ] a1 C");
}
END_TEST

START_TEST(compiled_code_calls_a_native_method_directly_or_by_the_interpreter)
{
	start_vm();
	interpret('a', 1);
	call_compiled();
	push(_i ? thread.roots.sp : 0);
	push(0);
	push(ADDRESS(code + OWN_CALL));
	push(_i ? IS_TRANSITION : IS_CALL_OUT);
	push(method('c'));
	thread.roots.literals = 0;
	thread.roots.pc = _i ? JNI : CALL_OUT;
	ck_assert_str_eq(spell(), "c [d4 ] a1 C");
}
END_TEST

START_TEST(a_frame_that_is_to_be_decompiled_has_its_pc_in_a_record)
{
	start_vm();
	interpret('a', 1);
	call_compiled();

	uintptr_t record[] = { 0, ADDRESS(code + INLINED_CALL),
			       enter_compiled(ADDRESS(decompiler)) };

	resolve(OWN_CALL, RESOLVES_STATIC + 0x700000);
	ck_assert_str_eq(spell(), "[d4 ] broken");
	thread.decompilations = ADDRESS(record);
	ck_assert_str_eq(spell(), "[d4 ] [e2 d9 ] a1 C");
}
END_TEST

/* A return address from an earlier call lies where a whole frame would have its own. */
START_TEST(compiled_code_is_walked_from_its_prologue_body_and_epilogue)
{
	start_vm();
	interpret('a', 1);
	call_compiled();

	uintptr_t slot = enter_compiled(ADDRESS(code + OWN_CALL));

	((uintptr_t *)slot)[FRAME_WORDS] = ADDRESS(code + INLINED_CALL);
	ck_assert_str_eq(spell_from(start_at(ADDRESS(code), slot)), "[d0 ] [d4 ] a1 C");
	ck_assert_str_eq(spell_from(start_at(ADDRESS(code + PROLOGUE_END), thread.roots.sp)),
			 "[d0 ] [d4 ] a1 C");
	ck_assert_str_eq(spell_from(start_at(ADDRESS(code + RETURN), slot)), "[? d9 ] [d4 ] a1 C");
}
END_TEST

START_TEST(between_two_maps_only_what_both_have_is_known)
{
	start_vm();
	interpret('a', 1);
	call_compiled();
	ck_assert_str_eq(spell_from(start_at(ADDRESS(code + OWN_CALL + 2), thread.roots.sp)),
			 "[? d4 ] a1 C");
	ck_assert_str_eq(spell_from(start_at(ADDRESS(code + INLINED_CALL + 2), thread.roots.sp)),
			 "[e2 d9 ] a1 C");
}
END_TEST

START_TEST(a_body_is_found_among_several_code_caches)
{
	start_vm();

	uintptr_t start = _i ? cache.end : cache.start - sizeof(code);
	struct cache root = { .start = start, .end = start + sizeof(code) };
	uintptr_t *link = _i ? &root.right : &root.left;

	*link = (ADDRESS(&cache) - ADDRESS(link)) | 1;
	cache.root = ADDRESS(&root);
	ck_assert_uint_eq(body_find(&(struct guard){ 0 }, ADDRESS(code + OWN_CALL)),
			  ADDRESS(&body));
}
END_TEST

START_TEST(glue_returns_to_the_nearest_whole_frame)
{
	start_vm();
	interpret('a', 1);
	call_compiled();
	push(ADDRESS(code + OWN_CALL));
	push(1);
	ck_assert_str_eq(spell_from(start_at(ADDRESS(code + 100), push(2))), "[d4 ] a1 C");
}
END_TEST

START_TEST(the_interpreters_own_roots_outrank_the_threads)
{
	start_vm();
	interpret('a', 1);

	struct roots stored = thread.roots;

	interpret('b', 2);
	interpret('c', 3);

	struct roots own = thread.roots;

	thread.roots = stored;
	/* In a return, the method is the caller's before the frame is. */
	own.literals = method(_i ? 'b' : 'c');

	struct walk *walk = start_at(0, 0);

	walk->openj9.loop = ADDRESS(&own);
	walk->openj9.may_be_stale = true;
	walk->interrupted = (saved_register[SAVED_REGISTERS]){ 0 };
	ck_assert(openj9_follow_interpreter(walk));
	ck_assert_str_eq(spell_from(walk), _i ? "b2 a1 C" : "c b2 a1 C");
}
END_TEST

START_TEST(a_virtual_thread_leads_to_its_carrier)
{
	start_vm();
	interpret('a', 1);
	carrier = thread;
	call_in(&stacks[1]);
	interpret('b', 2);
	thread.continuation = ADDRESS(&carrier);
	ck_assert_str_eq(spell(), "b2 carrier a1 C");
}
END_TEST

START_TEST(a_frame_that_is_not_sound_breaks_the_walk)
{
	start_vm();
	interpret('a', 1);
	interpret('b', 2);
	/* The saved method, pc or arg0. */
	((uintptr_t *)thread.roots.sp)[_i] = _i ? ADDRESS(machine_stack) : method('c');
	ck_assert_str_eq(spell(), "b2 broken");
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_test(tests, interpreted_native_and_call_in_frames);
	tcase_add_test(tests, an_invisible_frame_is_passed_and_an_interface_call_is_at_its_prefix);
	tcase_add_test(tests, compiled_and_interpreted_frames_alternate);
	tcase_add_test(tests, a_resolve_frame_leads_past_what_the_glue_pushed);
	tcase_add_loop_test(
		tests, compiled_code_calls_a_native_method_directly_or_by_the_interpreter, 0, 2);
	tcase_add_test(tests, a_frame_that_is_to_be_decompiled_has_its_pc_in_a_record);
	tcase_add_test(tests, a_virtual_thread_leads_to_its_carrier);
	tcase_add_loop_test(tests, a_frame_that_is_not_sound_breaks_the_walk, 0, 3);
	tcase_add_loop_test(tests, the_interpreters_own_roots_outrank_the_threads, 0, 2);
	tcase_add_loop_test(tests, a_body_is_found_among_several_code_caches, 0, 2);
	if (!ARCH_WALKS_OPENJ9)
		return;
	tcase_add_test(tests, compiled_code_is_walked_from_its_prologue_body_and_epilogue);
	tcase_add_test(tests, between_two_maps_only_what_both_have_is_known);
	tcase_add_test(tests, glue_returns_to_the_nearest_whole_frame);
}
