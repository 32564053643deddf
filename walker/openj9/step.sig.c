/* Where a walk crosses between the machine's stack and a Java stack. */
#include "walker/hotspot/peek.h"
#include "walker/openj9/body.h"
#include "walker/openj9/layout.h"
#include "walker/openj9/steps.h"

enum {
	WORD = sizeof(uintptr_t),
	/* Bytes of assembly: around the call of the interpreter's loop, and after a return to it.
	 */
	ENTRY_CODE_REACH = 160,
	I2J_RETURN_BYTES = 64,
	LOOP_WRAPPER_BYTES = 256,
	LOOP_FRAME_BYTES = 2048,
	/* What glue may have pushed on a return address. */
	MOST_GLUE_WORDS = 48,
	MOST_ARGUMENT_BYTES = 256 * WORD,
};

static const char *const stub_name = "call stub";

void openj9_break(struct walk *walk, enum trace_mark why)
{
	walk->gap = why;
	walk->ended = true;
}

static void copy_bounds(struct walk *walk, uintptr_t stack)
{
	walk->openj9.anchor.stack_low = stack;
	walk->openj9.anchor.stack_high = stack ? peek(&walk->guard, stack + openj9.stack_end) : 0;
}

static void copy_entry(struct walk *walk, uintptr_t els)
{
	struct openj9_walk *state = &walk->openj9;

	state->machine_sp = els ? peek(&walk->guard, els + openj9.els_machine_sp) : 0;
	state->older_els = els ? peek(&walk->guard, els + openj9.els_older) : 0;
	state->anchor.i2j_state = els + openj9.els_i2j_state;
}

/* An entry's storage is in the C frame that calls the assembly, which only then fills it in. */
static bool has_entered(const struct walk *walk, uintptr_t els)
{
	uintptr_t sp = walk->frame.sp, machine_sp = walk->openj9.machine_sp;

	return !sp || openj9_is_on_java_stack(walk, sp) || (sp <= machine_sp && machine_sp < els);
}

void openj9_start(struct walk *walk, uintptr_t thread)
{
	struct openj9_walk *state = &walk->openj9;
	struct guard *guard = &walk->guard;
	uintptr_t els = peek(guard, thread + openj9.thread_els);

	*state = (struct openj9_walk){
		.anchor = { .sp = peek(guard, thread + openj9.thread_sp),
			    .pc = peek(guard, thread + openj9.thread_pc),
			    .literals = peek(guard, thread + openj9.thread_literals),
			    .arg0 = peek(guard, thread + openj9.thread_arg0),
			    .j2i_frame = peek(guard, thread + openj9.thread_j2i_frame),
			    .decompilations = peek(guard, thread + openj9.thread_decompilations) },
		.thread = thread,
		.carrier = openj9.thread_continuation
				   ? peek(guard, thread + openj9.thread_continuation)
				   : 0,
		.jit_return = peek(guard, thread + openj9.thread_jit_return),
		.exit_return = peek(guard, thread + openj9.thread_exit_return),
		.may_be_stale = walk->frame.pc,
		.has_returned =
			peek(guard, thread + openj9.thread_action) == openj9.returns_from_jit,
		.has_thrown = peek(guard, thread + openj9.thread_action) == openj9.throws,
		.is_in_native_call =
			peek(guard, thread + openj9.thread_frame_flags) & openj9.native_transition,
	};
	copy_bounds(walk, peek(guard, thread + openj9.thread_stack));
	copy_entry(walk, els);
	if (els && !has_entered(walk, els)) {
		state->is_entering = state->older_els;
		copy_entry(walk, state->older_els);
	}
	state->place = !walk->frame.pc					? OPENJ9_AT_ANCHOR
		       : !openj9_is_on_java_stack(walk, walk->frame.sp) ? OPENJ9_IN_NATIVE
		       : body_find(guard, walk->frame.pc)		? OPENJ9_IN_COMPILED
									: OPENJ9_IN_GLUE;
}

/* While a virtual thread is mounted, its continuation has the carrier's roots. */
static void move_to_carrier(struct walk *walk)
{
	struct openj9_walk *state = &walk->openj9;
	struct guard *guard = &walk->guard;
	uintptr_t continuation = state->carrier;

	state->anchor = (struct openj9_anchor){
		.sp = peek(guard, continuation + openj9.continuation_sp),
		.pc = peek(guard, continuation + openj9.continuation_pc),
		.literals = peek(guard, continuation + openj9.continuation_literals),
		.arg0 = peek(guard, continuation + openj9.continuation_arg0),
		.j2i_frame = peek(guard, continuation + openj9.continuation_j2i_frame),
		.decompilations = peek(guard, continuation + openj9.continuation_decompilations),
		.i2j_state = continuation + openj9.continuation_i2j_state,
	};
	copy_bounds(walk, peek(guard, continuation + openj9.continuation_stack));
	state->older_els = peek(guard, continuation + openj9.continuation_older_els);
	state->carrier = 0;
}

void openj9_leave_entry(struct walk *walk, struct found *found)
{
	struct openj9_walk *state = &walk->openj9;
	uintptr_t sp = state->machine_sp + openj9.entry_frame_size;

	if (state->carrier && !state->older_els) {
		found->kind = FOUND_CARRIER;
		move_to_carrier(walk);
		return;
	}
	if (!state->machine_sp) {
		openj9_break(walk, MARK_BAD_STACK);
		return;
	}
	walk->frame = (struct frame){ peek_slot(&walk->guard, sp, -1), sp,
				      peek(&walk->guard, state->machine_sp + openj9.entry_saved_fp),
				      NULL };
	copy_entry(walk, state->older_els);
	state->place = OPENJ9_IN_NATIVE;
}

/* Moves to the compiled frame, or the interpreter, that the word at `slot` returns to. */
static bool return_by(struct walk *walk, uintptr_t slot)
{
	uintptr_t pc = openj9_is_on_java_stack(walk, slot) ? peek(&walk->guard, slot) : 0;
	uintptr_t i2j_sp = peek(&walk->guard, walk->openj9.anchor.i2j_state + openj9.i2j_sp);

	if (openj9_is_i2j_return(pc, 0) ? i2j_sp - slot > MOST_ARGUMENT_BYTES + WORD
					: !openj9_is_compiled_frame(walk, pc, slot + WORD))
		return false;
	openj9_move_to_compiled(walk, pc, slot, slot + WORD);
	return true;
}

/* A helper takes its return address off the stack, and keeps it in the thread. So does the
 * interpreter. */
static bool return_from_helper(struct walk *walk, uintptr_t sp, uintptr_t pc)
{
	if (!openj9_is_compiled_frame(walk, pc, sp))
		return false;
	openj9_move_to_compiled(walk, pc, 0, sp);
	return true;
}

/* The nearest return address, under whatever the glue has pushed. */
static bool return_from_glue(struct walk *walk, uintptr_t sp)
{
	for (unsigned pushed = 0; pushed < MOST_GLUE_WORDS; pushed++)
		if (return_by(walk, sp + pushed * WORD) ||
		    (!pushed && (return_from_helper(walk, sp, walk->openj9.jit_return) ||
				 return_from_helper(walk, sp, walk->openj9.exit_return))))
			return true;
	return false;
}

/* The interpreter begins with the thread's roots, which are stale if it is entered from compiled
 * code. Its glue does store sp then. */
static bool find_interpreters_frame(struct walk *walk)
{
	struct openj9_walk *state = &walk->openj9;
	struct openj9_anchor *anchor = &state->anchor;
	uintptr_t i2j_sp = peek(&walk->guard, anchor->i2j_state + openj9.i2j_sp);

	if (state->loop && openj9_follow_interpreter(walk))
		return true;
	if (state->is_in_native_call &&
	    openj9_is_compiled_frame(walk, anchor->literals, anchor->arg0)) {
		openj9_move_to_compiled(walk, anchor->literals, 0, anchor->arg0);
		return true;
	}
	if (!state->has_returned &&
	    openj9_j2i_caller_sp(walk, anchor->j2i_frame) != anchor->sp + WORD &&
	    !openj9_is_i2j_return(peek(&walk->guard, anchor->sp), 0) && return_by(walk, anchor->sp))
		return true;
	if (openj9_has_interpreted_frame(walk) || openj9_has_special_frame(walk))
		return true;
	if (state->has_returned && i2j_sp - anchor->sp <= MOST_ARGUMENT_BYTES) {
		openj9_move_to_i2j(walk);
		return true;
	}
	if (openj9_has_call_in_frame(walk))
		return true;
	/* It has made the frame of a method that compiled code calls, and is about to run it. */
	if (openj9_j2i_caller_sp(walk, anchor->sp) == anchor->sp + WORD) {
		uintptr_t slot = anchor->sp + WORD - openj9.j2i_size + openj9.j2i_return;

		if (anchor->j2i_frame == anchor->sp) {
			openj9_leave_j2i_frame(walk, anchor->sp);
			return true;
		}
		return return_from_helper(walk, anchor->sp + WORD, peek(&walk->guard, slot));
	}
	/* It has found an exception's handler in compiled code, and is about to go there. */
	return state->has_thrown &&
	       return_from_helper(walk, anchor->sp,
				  peek(&walk->guard, state->thread + openj9.thread_target) + 1);
}

/* C code has been called by compiled code, or by its glue. */
static bool find_helpers_caller(struct walk *walk)
{
	uintptr_t pc = walk->frame.pc, sp = walk->openj9.anchor.sp;

	if (openj9_has_special_frame(walk))
		return true;
	if (openj9_is_i2j_return(pc, I2J_RETURN_BYTES)) {
		openj9_move_to_i2j(walk);
		return true;
	}
	if (!body_find(&walk->guard, pc))
		return return_from_glue(walk, sp);
	/* It has switched stacks by itself. */
	walk->frame = (struct frame){ pc - !walk->frame.registers, sp, 0, NULL };
	walk->openj9.place = OPENJ9_IN_COMPILED;
	return true;
}

static bool is_entry_code(uintptr_t pc)
{
	return pc - (openj9.interpreter - ENTRY_CODE_REACH) < 2 * ENTRY_CODE_REACH;
}

/* The walk's frame is where C code was called from Java. */
static void cross_to_java(struct walk *walk)
{
	struct openj9_walk *state = &walk->openj9;

	state->place = OPENJ9_AT_ANCHOR;
	if (!state->may_be_stale)
		return;
	/* A call-in whose entry is not linked yet, or not any more, has no interpreter of its own.
	 */
	if (state->anchor.pc == openj9.call_in_pc && !state->is_entering &&
	    !walk->frame.registers && !walk->interrupted &&
	    !(state->loop &&
	      peek(&walk->guard, state->loop + openj9.loop_arg0) <= state->anchor.arg0) &&
	    openj9_has_call_in_frame(walk))
		state->is_entering = true;
	if (state->is_entering &&
	    (openj9_has_special_frame(walk) || openj9_has_call_in_frame(walk))) {
		state->is_entering = state->anchor.pc == openj9.call_in_pc;
		return;
	}
	if (!(is_entry_code(walk->frame.pc) ? find_interpreters_frame(walk)
					    : find_helpers_caller(walk)))
		openj9_break(walk, is_entry_code(walk->frame.pc) ? MARK_INTERPRETER : MARK_STUB);
}

static bool is_called_from_java(struct walk *walk)
{
	uintptr_t machine_sp = walk->openj9.machine_sp;

	return machine_sp &&
	       (walk->frame.sp == machine_sp ||
		(walk->frame.sp < machine_sp && body_cache_of(&walk->guard, walk->frame.pc)));
}

/* Glue has no unwind rules, and no walk could follow it from one stack to the other. */
static void report_glue(struct walk *walk, struct found *found)
{
	uintptr_t pc = walk->frame.pc;

	if (!walk->frame.registers || is_entry_code(pc) || body_find(&walk->guard, pc))
		return;
	if (native_record(&walk->native, pc, walk->trace))
		*found = (struct found){ .kind = FOUND_NATIVE, .pc = pc };
	else
		*found = (struct found){ .kind = FOUND_STUB, .blob = (uintptr_t)&stub_name };
}

/* The loop is one function, or two if the compiler has not inlined the second. */
static bool returns_from_interpreter(const struct walk *walk)
{
	return walk->frame.pc - openj9.interpreter_loop < LOOP_WRAPPER_BYTES ||
	       (walk->frame.sp == walk->openj9.machine_sp && is_entry_code(walk->frame.pc));
}

/* The interpreter's loop is no frame of its own: it is the Java method that it runs. */
static void hide_loop(uint64_t *item, const struct trace *trace, struct found *found)
{
	found->kind = FOUND_NOTHING;
	if (item && trace && item < trace->at && trace_tag_of(*item) == TRACE_NATIVE)
		*item = trace_word(TRACE_MARK, MARK_HIDDEN);
}

/* The loop's outer function keeps that object in its frame, and fills it in first of all. */
static void find_loop(struct walk *walk, const struct frame *inner)
{
	struct openj9_walk *state = &walk->openj9;

	if (!state->may_be_stale || state->loop || walk->frame.sp != state->machine_sp ||
	    (inner->registers && inner->pc - openj9.interpreter_loop < LOOP_WRAPPER_BYTES))
		return;
	for (uintptr_t at = inner->sp;
	     !state->loop && at < state->machine_sp && at < inner->sp + LOOP_FRAME_BYTES;
	     at += WORD)
		if (peek(&walk->guard, at + openj9.loop_thread) == state->thread &&
		    peek(&walk->guard, at + openj9.loop_vm) == openj9.vm)
			state->loop = at;
}

/* Until the assembly fills it in, an entry's storage may hold the sp of an earlier call. */
static void drop_entry_if_passed(struct walk *walk)
{
	struct openj9_walk *state = &walk->openj9;

	if (!state->may_be_stale || state->is_entering || !state->machine_sp ||
	    walk->frame.registers || state->anchor.pc != openj9.call_in_pc)
		return;
	/* No C function has its frame there. */
	if (walk->frame.sp < state->machine_sp ||
	    (walk->frame.sp == state->machine_sp &&
	     !native_has_rule(&walk->native, &walk->frame, walk->trace)))
		return;
	state->is_entering = state->older_els;
	copy_entry(walk, state->older_els);
}

static void step_native(struct walk *walk, struct found *found)
{
	struct openj9_walk *state = &walk->openj9;
	struct frame inner = walk->frame;
	uint64_t *item = walk->trace ? walk->trace->at : NULL;

	if (is_called_from_java(walk)) {
		report_glue(walk, found);
		cross_to_java(walk);
		return;
	}
	*found = (struct found){ .kind = FOUND_NATIVE, .pc = walk->frame.pc };

	enum native_step result = native_step(&walk->native, &walk->frame, walk->trace);

	if (result == NATIVE_STEPPED)
		drop_entry_if_passed(walk);
	if (result == NATIVE_STEPPED && returns_from_interpreter(walk)) {
		hide_loop(item, walk->trace, found);
		find_loop(walk, &inner);
	} else if (result == NATIVE_STEPPED && openj9_is_on_java_stack(walk, walk->frame.sp)) {
		/* A signal's handler has run there. */
		state->place = body_find(&walk->guard, walk->frame.pc) ? OPENJ9_IN_COMPILED
								       : OPENJ9_IN_GLUE;
	} else if (result == NATIVE_STEPPED &&
		   (!state->machine_sp || walk->frame.sp <= state->machine_sp)) {
		walk->interrupted = walk->frame.registers;
	} else if (result == NATIVE_ROOT && !state->machine_sp) {
		walk->ended = true;
	} else {
		found->kind = result == NATIVE_NOT_ELF ? FOUND_NOTHING : found->kind;
		walk->gap = result == NATIVE_NOT_ELF		 ? MARK_UNKNOWN_CODE
			    : result == NATIVE_NO_RULE		 ? MARK_NO_UNWIND_RULE
			    : walk->frame.fp == FRAME_UNKNOWN_FP ? MARK_ASLEEP
								 : MARK_BAD_STACK;
		walk->ended = !state->machine_sp ||
			      (state->may_be_stale && !openj9_has_special_frame(walk));
		state->place = OPENJ9_AT_ANCHOR;
	}
}

/* C code runs on the Java stack too: the fastest helpers, and the handlers of signals. */
static void step_glue(struct walk *walk, struct found *found)
{
	uintptr_t pc = walk->frame.pc;

	if (native_has_rule(&walk->native, &walk->frame, walk->trace)) {
		*found = (struct found){ .kind = FOUND_NATIVE, .pc = pc };
		if (native_step(&walk->native, &walk->frame, walk->trace) != NATIVE_STEPPED)
			openj9_break(walk, MARK_BAD_STACK);
		else if (!openj9_is_on_java_stack(walk, walk->frame.sp))
			walk->openj9.place = OPENJ9_IN_NATIVE;
		else if (body_find(&walk->guard, walk->frame.pc))
			walk->openj9.place = OPENJ9_IN_COMPILED;
		return;
	}
	report_glue(walk, found);
	if (openj9_is_i2j_return(pc, I2J_RETURN_BYTES))
		openj9_move_to_i2j(walk);
	else if (is_entry_code(pc) && !return_by(walk, walk->frame.sp))
		cross_to_java(walk);
	else if (!is_entry_code(pc) && !return_from_glue(walk, walk->frame.sp))
		openj9_break(walk, MARK_STUB);
}

void openj9_skip_native_frames(struct walk *walk)
{
	struct openj9_walk *state = &walk->openj9;

	if (state->place != OPENJ9_IN_NATIVE)
		return;
	if (!state->machine_sp)
		walk->ended = true;
	else if (!state->may_be_stale)
		state->place = OPENJ9_AT_ANCHOR;
}

void openj9_step(struct walk *walk, struct found *found)
{
	switch (walk->openj9.place) {
	case OPENJ9_IN_NATIVE:
		step_native(walk, found);
		break;
	case OPENJ9_IN_GLUE:
		step_glue(walk, found);
		break;
	case OPENJ9_IN_COMPILED:
		openj9_step_compiled(walk, found);
		break;
	default:
		openj9_step_at_anchor(walk, found);
		break;
	}
}
