/* The frames that OpenJ9's interpreter builds, and the special ones that stand for a call out of
 * Java or into it. A frame's base is the address of its last word. See stackframes.h in its source.
 */
#include "walker/openj9/body.h"
#include "walker/openj9/method.h"
#include "walker/openj9/steps.h"

/* In place of a pc. */
enum {
	END_OF_STACK = 0,
	GENERIC_FRAME = 1,
	METHOD_FRAME = 2,
	NATIVE_FRAME = 3,
	RESOLVE_FRAME = 5,
	CALL_OUT_FRAME = 6,
	JNI_FRAME = 7,
	LAST_SPECIAL = 16,
};

/* Words from the base. */
enum {
	SAVED_ARG0 = 0,
	SAVED_PC_SLOT = -1,
	SAVED_LITERALS = -2,
	FLAGS = -3,
	METHOD = -4,
	/* Of a resolve frame. */
	CALLER_SP = 0,
	RETURN_ADDRESS = -1,
};

enum {
	WORD = sizeof(uintptr_t),
	IS_INVISIBLE = 2,
	TAGS = 3,
	/* In a special frame, `literals` counts the bytes that have been pushed on it. */
	MOST_PUSHED_BYTES = 4096,
	MOST_LOCALS = 64,
	CALL_IN_BYTES = 3,
	INVOKEINTERFACE = 185,
	INTERFACE_PREFIX_BYTES = 2,
	/* Words that the glue of x86-64 has pushed: see getJitDataResolvePushes and its kin. */
	DATA_PUSHES = 35,
	STATIC_PUSHES = 1,
	VIRTUAL_PUSHES = 6,
	RECOMPILATION_PUSHES = 13,
};

static bool is_call_in(uintptr_t pc)
{
	return pc == openj9.call_in_pc || pc == openj9.call_in_pc + CALL_IN_BYTES;
}

static uintptr_t special_base(const struct openj9_anchor *anchor)
{
	return anchor->sp + anchor->literals -
	       (anchor->pc == GENERIC_FRAME ? FLAGS : METHOD) * (intptr_t)WORD;
}

static uintptr_t interpreted_base(struct guard *guard, uintptr_t rom, uintptr_t arg0)
{
	uint32_t modifiers = openj9_modifiers(guard, rom);
	bool has_hidden_slot =
		modifiers & OPENJ9_SYNCHRONIZED ||
		(modifiers & (openj9.is_object_constructor | openj9.is_empty_method)) ==
			openj9.is_object_constructor;

	return arg0 -
	       (uintptr_t)WORD * (peek_u8(guard, rom + openj9.rom_arguments) +
				  peek_u16(guard, rom + openj9.rom_temporaries) + has_hidden_slot);
}

static bool is_in_method(struct guard *guard, uintptr_t rom, uintptr_t pc)
{
	return pc - rom - openj9.rom_size < openj9_code_size(guard, rom);
}

static uintptr_t j2i_start(uintptr_t base)
{
	return base + WORD - openj9.j2i_size;
}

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

static void leave_frame(struct walk *walk, uintptr_t base)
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
		leave_frame(walk, base);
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
		leave_frame(walk, base);
}

void openj9_step_at_anchor(struct walk *walk, struct found *found)
{
	const struct openj9_anchor *anchor = &walk->openj9.anchor;

	walk->frame = (struct frame){ .sp = anchor->sp };
	if (is_call_in(anchor->pc)) {
		leave_frame(walk, anchor->arg0);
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
			leave_frame(walk, base);
			return true;
		}
	}
	return false;
}

/* With no sp, a special frame is known by the arguments of its method, or by having none. */
static bool find_special_frame(struct walk *walk)
{
	struct openj9_anchor *anchor = &walk->openj9.anchor;
	struct guard *guard = &walk->guard;

	for (uintptr_t words = 0; words < MOST_LOCALS; words++) {
		uintptr_t base = anchor->arg0 - words * WORD,
			  method = peek_slot(guard, base, METHOD);

		if (!has_saved_roots(walk, base, anchor->arg0))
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
	    (is_unplaced || anchor->pc == peek(guard, anchor->i2j_state + openj9.i2j_pc))) {
		anchor->j2i_frame = threads->j2i_frame;
		openj9_move_to_i2j(walk);
	} else if (base != anchor->j2i_frame &&
		   peek_slot(guard, base, SAVED_LITERALS) == anchor->literals &&
		   (is_unplaced || anchor->pc == peek_slot(guard, base, SAVED_PC_SLOT))) {
		leave_frame(walk, base);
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
