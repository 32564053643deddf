/* Judges and mends an anchor that the VM has not brought up to date. */
#include "walker/openj9/frames.h"

enum {
	MOST_LOCALS = 64
};

bool openj9_has_special_frame(struct walk *walk)
{
	const struct openj9_anchor *anchor = &walk->openj9.anchor;
	struct guard *guard = &walk->guard;
	uintptr_t base = special_base(anchor);

	if (anchor->pc == END_OF_STACK || anchor->pc > JNI_FRAME ||
	    anchor->literals > MOST_PUSHED_BYTES || !openj9_is_on_java_stack(walk, base))
		return false;

	uintptr_t flags = peek_slot(guard, base, FLAGS), method = peek_slot(guard, base, METHOD);

	if (anchor->pc == CALL_OUT_FRAME)
		return flags & openj9.call_out_frame && flags <= UINT32_MAX &&
		       openj9_is_compiled_frame(walk, peek_slot(guard, base, SAVED_LITERALS),
						base + WORD);
	if (anchor->pc == RESOLVE_FRAME)
		return anchor->arg0 == base &&
		       (flags & ~(uintptr_t)openj9.resolve_kinds) == openj9.resolve_frame &&
		       peek(guard, base) - base - 1 < MOST_PUSHED_BYTES * WORD;
	if (anchor->pc == GENERIC_FRAME || !method)
		return anchor->arg0 - base < (anchor->pc == GENERIC_FRAME ? 1 : MOST_PUSHED_BYTES);
	return openj9_class_of(guard, method) &&
	       anchor->arg0 ==
		       base + (uintptr_t)WORD * peek_u8(guard, openj9_rom_method(guard, method) +
								       openj9.rom_arguments);
}

/* Whether these can be the words in which a frame has saved its caller's roots. */
static bool has_saved_roots(struct walk *walk, uintptr_t base, uintptr_t own_arg0)
{
	struct guard *guard = &walk->guard;
	uintptr_t pc = peek_slot(guard, base, SAVED_PC_SLOT),
		  literals = peek_slot(guard, base, SAVED_LITERALS);
	uintptr_t arg0 = peek(guard, base) & ~(uintptr_t)TAGS;

	if (pc == CALL_OUT_FRAME)
		return literals <= MOST_PUSHED_BYTES;
	if (arg0 <= own_arg0 || !openj9_is_on_java_stack(walk, arg0))
		return false;
	if (pc <= JNI_FRAME || is_call_in(pc))
		return literals <= MOST_PUSHED_BYTES;
	return openj9_class_of(guard, literals) &&
	       is_in_method(guard, openj9_rom_method(guard, literals), pc);
}

/* The interpreter keeps its pc in a register that calls preserve, and stores it only before it
 * calls the VM. A pc in no method at all stands for an unknown one. */
static uintptr_t find_pc(struct walk *walk, uintptr_t rom)
{
	for (enum column column = 0; walk->interrupted && column <= COLUMN_FP; column++) {
		uintptr_t pc =
			(uintptr_t)walk->interrupted[dwarf_saved_as(column_register(column))];

		if (is_in_method(&walk->guard, rom, pc))
			return pc;
	}
	return walk->interrupted || walk->openj9.anchor.pc <= LAST_SPECIAL ||
			       is_call_in(walk->openj9.anchor.pc)
		       ? UINTPTR_MAX
		       : walk->openj9.anchor.pc;
}

bool openj9_has_interpreted_frame(struct walk *walk)
{
	struct openj9_anchor *anchor = &walk->openj9.anchor;
	struct guard *guard = &walk->guard;

	if (anchor->literals <= MOST_PUSHED_BYTES || !openj9_class_of(guard, anchor->literals))
		return false;

	uintptr_t rom = openj9_rom_method(guard, anchor->literals);
	uintptr_t base = interpreted_base(guard, rom, anchor->arg0);

	if (!openj9_is_on_java_stack(walk, base) || (anchor->j2i_frame && base > anchor->j2i_frame))
		return false;
	if (base != anchor->j2i_frame && !has_saved_roots(walk, base, anchor->arg0)) {
		/* It is returning to compiled code, unless that has since returned too. */
		if (!(peek(guard, j2i_start(base) + openj9.j2i_flags) & openj9.j2i_frame) ||
		    peek(guard, j2i_start(base) + openj9.j2i_previous) != anchor->j2i_frame ||
		    openj9_j2i_caller_sp(walk, base) < anchor->sp ||
		    !openj9_is_on_java_stack(walk, openj9_j2i_caller_sp(walk, base)) ||
		    !openj9_is_return_slot(walk, j2i_start(base) + openj9.j2i_return))
			return false;
		anchor->j2i_frame = base;
	}
	anchor->pc = find_pc(walk, rom);
	return true;
}

bool openj9_has_call_in_frame(struct walk *walk)
{
	struct openj9_anchor *anchor = &walk->openj9.anchor;

	if (anchor->literals > MOST_PUSHED_BYTES || !openj9_is_on_java_stack(walk, anchor->arg0) ||
	    !(peek(&walk->guard, anchor->arg0) & IS_INVISIBLE) ||
	    peek_slot(&walk->guard, anchor->arg0, METHOD) ||
	    peek_slot(&walk->guard, anchor->arg0, SAVED_PC_SLOT) - 1 >= JNI_FRAME)
		return false;
	anchor->pc = openj9.call_in_pc;
	return true;
}

/* In the midst of a return, `literals` is the caller's already, and `arg0` not yet. */
static bool finish_return(struct walk *walk)
{
	const struct openj9_anchor *anchor = &walk->openj9.anchor;

	for (uintptr_t words = 0; words < MOST_LOCALS; words++) {
		uintptr_t base = anchor->arg0 - words * WORD;

		if (peek_slot(&walk->guard, base, SAVED_LITERALS) == anchor->literals &&
		    has_saved_roots(walk, base, anchor->arg0)) {
			openj9_leave_frame(walk, base);
			return true;
		}
	}
	return false;
}

static bool is_called_by_compiled(struct walk *walk, uintptr_t base)
{
	struct guard *guard = &walk->guard;
	uintptr_t sp = peek(guard, base) & ~(uintptr_t)TAGS;

	return peek_slot(guard, base, FLAGS) == openj9.native_transition && sp == base + WORD &&
	       openj9_is_compiled_frame(walk, peek_slot(guard, base, SAVED_LITERALS), sp);
}

/* With no sp, a special frame is known by the arguments of its method, or by having none. */
static bool find_special_frame(struct walk *walk)
{
	struct openj9_anchor *anchor = &walk->openj9.anchor;
	struct guard *guard = &walk->guard;

	for (uintptr_t words = 0; words < MOST_LOCALS; words++) {
		uintptr_t base = anchor->arg0 - words * WORD,
			  method = peek_slot(guard, base, METHOD);

		if (!has_saved_roots(walk, base, anchor->arg0) &&
		    !is_called_by_compiled(walk, base))
			continue;

		uintptr_t rom =
			openj9_class_of(guard, method) ? openj9_rom_method(guard, method) : 0;
		bool has_method = rom && openj9_modifiers(guard, rom) & OPENJ9_NATIVE &&
				  peek_u8(guard, rom + openj9.rom_arguments) == words;

		if (has_method || !words) {
			anchor->pc = has_method ? NATIVE_FRAME : GENERIC_FRAME;
			anchor->sp = base + (has_method ? METHOD : FLAGS) * (intptr_t)WORD;
			anchor->literals = 0;
			return true;
		}
	}
	return false;
}

/* `literals` and `arg0` change one after the other, and two methods may have frames of one size. So
 * a frame is not believed if it may be made of one half of each. */
static void mend_torn_frame(struct walk *walk, const struct openj9_anchor *threads)
{
	struct openj9_anchor *anchor = &walk->openj9.anchor;
	struct guard *guard = &walk->guard;
	uintptr_t base =
		interpreted_base(guard, openj9_rom_method(guard, anchor->literals), anchor->arg0);
	bool is_unplaced = anchor->pc == UINTPTR_MAX;
	bool has_i2j_arg0 = anchor->arg0 == peek(guard, anchor->i2j_state + openj9.i2j_arg0);
	bool has_i2j_method =
		anchor->literals == peek(guard, anchor->i2j_state + openj9.i2j_literals);

	if (walk->openj9.has_returned && has_i2j_arg0 != has_i2j_method &&
	    (has_i2j_arg0 ? anchor->literals == threads->literals
			  : anchor->arg0 == threads->arg0) &&
	    (is_unplaced || anchor->pc == threads->pc ||
	     anchor->pc == peek(guard, anchor->i2j_state + openj9.i2j_pc))) {
		anchor->j2i_frame = threads->j2i_frame;
		openj9_move_to_i2j(walk);
	} else if (base != anchor->j2i_frame &&
		   peek_slot(guard, base, SAVED_LITERALS) == anchor->literals &&
		   (is_unplaced || anchor->pc == peek_slot(guard, base, SAVED_PC_SLOT))) {
		openj9_leave_frame(walk, base);
	}
}

bool openj9_follow_interpreter(struct walk *walk)
{
	struct openj9_anchor *anchor = &walk->openj9.anchor, threads = *anchor;
	struct guard *guard = &walk->guard;
	uintptr_t arg0 = peek(guard, walk->openj9.loop + openj9.loop_arg0);
	uintptr_t literals = peek(guard, walk->openj9.loop + openj9.loop_literals);
	bool is_special = literals <= MOST_PUSHED_BYTES;

	/* While compiled code calls it, `literals` is the address of the way back. */
	if (!openj9_is_on_java_stack(walk, arg0) ||
	    (!is_special && !openj9_class_of(guard, literals)))
		return false;
	if (arg0 == anchor->arg0 &&
	    (literals == anchor->literals || (is_special && openj9_has_special_frame(walk))))
		return false;
	anchor->arg0 = arg0;
	anchor->literals = literals;
	anchor->pc = END_OF_STACK;
	if (!is_special && openj9_has_interpreted_frame(walk)) {
		if (walk->interrupted)
			mend_torn_frame(walk, &threads);
		return true;
	}
	if (is_special ? openj9_has_call_in_frame(walk) || find_special_frame(walk)
		       : finish_return(walk))
		return true;
	*anchor = threads;
	if (!openj9_has_special_frame(walk))
		openj9_break(walk, MARK_INTERPRETER);
	return true;
}
