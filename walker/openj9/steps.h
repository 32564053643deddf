/* steps.h - the walk on OpenJ9. Context: signal. */
#pragma once

#include "walker/state.h"

/* Copies the anchor from a thread. The walk's frame is where that thread is or, if its pc is zero,
 * the walk begins at the last Java frame. */
void openj9_start(struct walk *walk, uintptr_t thread);

/* As walk_step. */
void openj9_step(struct walk *walk, struct found *found);

/* Passes over the C frames that come next, unless they are needed to find the Java ones. */
void openj9_skip_native_frames(struct walk *walk);

/* For the steps of each kind of frame. */

static inline bool openj9_is_on_java_stack(const struct walk *walk, uintptr_t sp)
{
	const struct openj9_anchor *anchor = &walk->openj9.anchor;

	return sp >= anchor->stack_low && sp <= anchor->stack_high && sp % sizeof(sp) == 0;
}

/* Frames are missing here, so the walk ends. */
void openj9_break(struct walk *walk, enum trace_mark why);

/* Moves to the compiled frame at `sp`, or to the interpreter if that is what `pc` returns to. */
void openj9_move_to_compiled(struct walk *walk, uintptr_t pc, uintptr_t pc_slot, uintptr_t sp);
/* Moves to the interpreted frame that has called into compiled code. */
void openj9_move_to_i2j(struct walk *walk);
/* Moves from the Java frames of one entry to the C code that made it. */
void openj9_leave_entry(struct walk *walk, struct found *found);

/* Whether the word at `slot` is where compiled code may return to. */
bool openj9_is_return_slot(struct walk *walk, uintptr_t slot);
/* Whether `pc` follows a call in a compiled method that has a whole frame at `sp`. */
bool openj9_is_compiled_frame(struct walk *walk, uintptr_t pc, uintptr_t sp);
/* Whether `pc` is within `bytes` of where compiled code returns to the interpreter. */
bool openj9_is_i2j_return(uintptr_t pc, uintptr_t bytes);

void openj9_step_compiled(struct walk *walk, struct found *found);
void openj9_step_at_anchor(struct walk *walk, struct found *found);

/* The interpreter keeps `literals` and `arg0` to itself, and stores them in the thread only before
 * it calls the VM. False if the thread's hold. Otherwise the anchor is moved, or the walk is
 * broken. */
bool openj9_follow_interpreter(struct walk *walk);

/* The next three judge an anchor that may be stale. */

/* Whether it is at a special frame. */
bool openj9_has_special_frame(struct walk *walk);
/* Whether it is at an interpreted frame. If so, its pc is made one of that method's. */
bool openj9_has_interpreted_frame(struct walk *walk);
/* Whether it is at a frame by which C has called in. If so, its pc is made to say that. */
bool openj9_has_call_in_frame(struct walk *walk);
/* Moves past the frame by which compiled code has last called the interpreter. */
void openj9_leave_j2i_frame(struct walk *walk, uintptr_t base);
/* The sp of the compiled caller of such a frame. */
uintptr_t openj9_j2i_caller_sp(struct walk *walk, uintptr_t base);
