/* Compiled frames have no frame pointer: the return address is a fixed distance above sp, once the
 * prologue has made the frame and until the epilogue takes it down. */
#include "platform/arch/emulate.h"
#include "walker/hotspot/peek.h"
#include "walker/map_cache.h"
#include "walker/openj9/body.h"
#include "walker/openj9/layout.h"
#include "walker/openj9/steps.h"

enum {
	WORD = sizeof(uintptr_t),
	SP_TAGS = 3,
	/* A call of a JNI function pushes a frame of five words, and a snippet fewer. */
	MOST_PUSHED = 5,
	MOST_DECOMPILATIONS = 64,
};

bool openj9_is_i2j_return(uintptr_t pc, uintptr_t bytes)
{
	for (uint32_t i = 0; pc && i < openj9.i2j_return_count; i++)
		if (pc - openj9.i2j_returns[i] <= bytes)
			return true;
	return false;
}

/* The VM replaces the return address of a frame that it is to decompile. */
static uintptr_t original_pc(struct walk *walk, uintptr_t slot)
{
	uintptr_t record = walk->openj9.anchor.decompilations;

	for (unsigned i = 0; record && i < MOST_DECOMPILATIONS; i++) {
		if (peek(&walk->guard, record + openj9.decompilation_slot) == slot) {
			return peek(&walk->guard, record + openj9.decompilation_pc);
		}
		record = peek(&walk->guard, record + openj9.decompilation_next);
	}
	return 0;
}

bool openj9_is_return_slot(struct walk *walk, uintptr_t slot)
{
	uintptr_t pc = openj9_is_on_java_stack(walk, slot) ? peek(&walk->guard, slot) : 0;

	return pc && (openj9_is_i2j_return(pc, 0) || body_find(&walk->guard, pc) ||
		      original_pc(walk, slot));
}

bool openj9_is_compiled_frame(struct walk *walk, uintptr_t pc, uintptr_t sp)
{
	uintptr_t body = body_find(&walk->guard, pc);

	return body && openj9_is_return_slot(walk, sp + body_frame_size(&walk->guard, body));
}

void openj9_move_to_i2j(struct walk *walk)
{
	struct openj9_anchor *anchor = &walk->openj9.anchor;
	struct guard *guard = &walk->guard;

	anchor->sp = peek(guard, anchor->i2j_state + openj9.i2j_sp) & ~(uintptr_t)SP_TAGS;
	anchor->arg0 = peek(guard, anchor->i2j_state + openj9.i2j_arg0);
	anchor->literals = peek(guard, anchor->i2j_state + openj9.i2j_literals);
	anchor->pc = peek(guard, anchor->i2j_state + openj9.i2j_pc);
	walk->openj9.place = OPENJ9_AT_ANCHOR;
	walk->openj9.may_be_stale = false;
}

void openj9_move_to_compiled(struct walk *walk, uintptr_t pc, uintptr_t pc_slot, uintptr_t sp)
{
	if (!openj9_is_on_java_stack(walk, sp)) {
		openj9_break(walk, MARK_BAD_STACK);
		return;
	}
	walk->frame = (struct frame){ pc, sp, 0, NULL };
	walk->openj9.pc_slot = pc_slot;
	walk->openj9.place = OPENJ9_IN_COMPILED;
	walk->openj9.may_be_stale = false;
}

/* The arguments of the call into compiled code lie between, and a word that aligns them. */
static void return_to_interpreter(struct walk *walk)
{
	const uintptr_t most_arguments = (UINT8_MAX + 1) * WORD;
	uintptr_t sp = walk->frame.sp;

	openj9_move_to_i2j(walk);
	if (walk->openj9.anchor.sp - sp > most_arguments)
		openj9_break(walk, MARK_BAD_STACK);
}

/* Zero if it cannot be told. Snippets lie after the body, but may belong to the prologue. */
static uintptr_t find_return_slot(struct walk *walk, uintptr_t body)
{
	struct guard *guard = &walk->guard;
	uintptr_t sp = walk->frame.sp, slot = sp + body_frame_size(guard, body);

	if (code_has_no_openj9_frame(guard, peek(guard, body + openj9.body_start),
				     walk->frame.pc) &&
	    openj9_is_return_slot(walk, sp))
		return sp;
	for (unsigned pushed = 0; pushed <= MOST_PUSHED; pushed++)
		if (openj9_is_return_slot(walk, slot + pushed * WORD))
			return slot + pushed * WORD;
	return openj9_is_return_slot(walk, sp) ? sp : 0;
}

static void report(struct walk *walk, uintptr_t body, uintptr_t pc, enum site_kind kind,
		   struct found *found)
{
	struct map_answer answer;

	if (walk->trace &&
	    map_cache_find_stamped(pc, kind, body_stamp(&walk->guard, body, pc), &answer))
		*found = (struct found){ .kind = FOUND_SITE, .site = answer.id };
	else
		*found = (struct found){
			.kind = FOUND_BODY, .blob = body, .pc = pc, .site_kind = kind
		};
}

void openj9_step_compiled(struct walk *walk, struct found *found)
{
	struct guard *guard = &walk->guard;
	uintptr_t pc = walk->frame.pc, body = body_find(guard, pc);
	bool is_unsure = walk->openj9.may_be_stale;

	if (!body && openj9_is_i2j_return(pc, 0)) {
		return_to_interpreter(walk);
		return;
	}
	if (!body && (pc = original_pc(walk, walk->openj9.pc_slot)))
		body = body_find(guard, pc);
	if (!body) {
		openj9_break(walk, MARK_UNKNOWN_CODE);
		return;
	}

	uintptr_t slot = is_unsure ? find_return_slot(walk, body)
				   : walk->frame.sp + body_frame_size(guard, body);

	report(walk, body, pc, is_unsure ? SITE_INTERRUPTED : SITE_SAFEPOINT, found);
	openj9_move_to_compiled(walk, slot ? peek(guard, slot) : 0, slot, slot + WORD);
}
