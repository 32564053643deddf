/* The steps over interpreted and special frames. */
#include "walker/openj9/frames.h"

enum {
	INVOKEINTERFACE = 185,
	INTERFACE_PREFIX_BYTES = 2,
	/* Words that the glue of x86-64 has pushed: see getJitDataResolvePushes and its kin. */
	DATA_PUSHES = 35,
	STATIC_PUSHES = 1,
	VIRTUAL_PUSHES = 6,
	RECOMPILATION_PUSHES = 13,
};

uintptr_t openj9_j2i_caller_sp(struct walk *walk, uintptr_t base)
{
	return base ? peek(&walk->guard, base) & ~(uintptr_t)TAGS : 0;
}

void openj9_leave_j2i_frame(struct walk *walk, uintptr_t base)
{
	struct openj9_anchor *anchor = &walk->openj9.anchor;
	uintptr_t start = j2i_start(base), slot = start + openj9.j2i_return;

	anchor->i2j_state = start + openj9.j2i_i2j_state;
	anchor->j2i_frame = peek(&walk->guard, start + openj9.j2i_previous);
	openj9_move_to_compiled(walk, peek(&walk->guard, slot), slot,
				openj9_j2i_caller_sp(walk, base));
}

void openj9_leave_frame(struct walk *walk, uintptr_t base)
{
	struct openj9_anchor *anchor = &walk->openj9.anchor;
	struct guard *guard = &walk->guard;

	anchor->sp = anchor->arg0 + WORD;
	anchor->pc = peek_slot(guard, base, SAVED_PC_SLOT);
	anchor->literals = peek_slot(guard, base, SAVED_LITERALS);
	anchor->arg0 = peek_slot(guard, base, SAVED_ARG0) & ~(uintptr_t)TAGS;
	walk->openj9.may_be_stale = false;
	if (anchor->pc != END_OF_STACK && anchor->arg0 < anchor->sp - WORD &&
	    anchor->pc != CALL_OUT_FRAME)
		openj9_break(walk, MARK_INTERPRETER);
}

static void step_interpreted(struct walk *walk, struct found *found)
{
	struct openj9_anchor *anchor = &walk->openj9.anchor;
	struct guard *guard = &walk->guard;
	uintptr_t rom = openj9_rom_method(guard, anchor->literals);
	uintptr_t base = interpreted_base(guard, rom, anchor->arg0);
	bool is_placed = is_in_method(guard, rom, anchor->pc);

	if (!openj9_is_on_java_stack(walk, base) || (!is_placed && !walk->openj9.may_be_stale)) {
		openj9_break(walk, MARK_INTERPRETER);
		return;
	}
	if (!(peek(guard, base) & IS_INVISIBLE) || walk->openj9.may_be_stale)
		*found =
			(struct found){ .kind = FOUND_INTERPRETED,
					.method = anchor->literals,
					.bci = is_placed ? (int)(anchor->pc - rom - openj9.rom_size)
							 : TRACE_NO_BCI };
	/* The VM has put a bytecode of its own in front of that one. */
	if (is_placed && peek_u8(guard, anchor->pc) == INVOKEINTERFACE)
		found->bci -= INTERFACE_PREFIX_BYTES;
	if (base == anchor->j2i_frame)
		openj9_leave_j2i_frame(walk, base);
	else
		openj9_leave_frame(walk, base);
}

static uintptr_t words_pushed_for(uint32_t kind)
{
	if (kind == openj9.resolves_data)
		return DATA_PUSHES;
	if (kind == openj9.resolves_static || kind == openj9.resolves_special)
		return STATIC_PUSHES;
	if (kind == openj9.resolves_virtual || kind == openj9.resolves_interface ||
	    kind == openj9.resolves_lookup)
		return VIRTUAL_PUSHES;
	return kind == openj9.resolves_recompilation ? RECOMPILATION_PUSHES : 0;
}

static void leave_resolve_frame(struct walk *walk, uintptr_t base, uint32_t kind)
{
	struct guard *guard = &walk->guard;
	uintptr_t slot = base + RETURN_ADDRESS * (intptr_t)WORD;
	uintptr_t sp = (peek_slot(guard, base, CALLER_SP) & ~(uintptr_t)TAGS) +
		       WORD * words_pushed_for(kind);

	/* The method that checks the stack has not begun, and its frame is left out of that sp. */
	if (kind == openj9.resolves_overflow)
		openj9_move_to_compiled(walk, peek(guard, sp), sp, sp + WORD);
	else
		openj9_move_to_compiled(walk, peek(guard, slot) + (kind == openj9.resolves_catch),
					slot, sp);
}

static void step_special(struct walk *walk, struct found *found)
{
	const struct openj9_anchor *anchor = &walk->openj9.anchor;
	struct guard *guard = &walk->guard;
	uintptr_t base = special_base(anchor), flags = peek_slot(guard, base, FLAGS);
	uintptr_t slot = base + SAVED_LITERALS * (intptr_t)WORD, saved_arg0 = peek(guard, base);
	bool has_method = anchor->pc != GENERIC_FRAME && anchor->pc != RESOLVE_FRAME;
	uintptr_t method = has_method ? peek_slot(guard, base, METHOD) : 0;

	if (!openj9_is_on_java_stack(walk, base) || anchor->pc > JNI_FRAME) {
		openj9_break(walk, MARK_BAD_STACK);
		return;
	}
	if (method && !(saved_arg0 & IS_INVISIBLE))
		*found = (struct found){ .kind = FOUND_INTERPRETED, .method = method, .bci = -1 };
	if (flags & openj9.resolve_frame)
		leave_resolve_frame(walk, base, flags & openj9.resolve_kinds);
	else if (flags & openj9.call_out_frame)
		openj9_move_to_compiled(walk, peek(guard, slot), slot, base + WORD);
	else if (flags & openj9.native_transition)
		openj9_move_to_compiled(walk, peek(guard, slot), slot,
					saved_arg0 & ~(uintptr_t)TAGS);
	else
		openj9_leave_frame(walk, base);
}

void openj9_step_at_anchor(struct walk *walk, struct found *found)
{
	const struct openj9_anchor *anchor = &walk->openj9.anchor;

	walk->frame = (struct frame){ .sp = anchor->sp };
	if (is_call_in(anchor->pc)) {
		openj9_leave_frame(walk, anchor->arg0);
		if (!walk->openj9.is_entering)
			openj9_leave_entry(walk, found);
		walk->openj9.is_entering = false;
	} else if (anchor->pc == END_OF_STACK) {
		/* Only a call-in may come before the end. */
		openj9_break(walk, walk->openj9.machine_sp ? MARK_BAD_STACK : MARK_NONE);
	} else if (anchor->pc <= LAST_SPECIAL) {
		step_special(walk, found);
	} else {
		step_interpreted(walk, found);
	}
}
