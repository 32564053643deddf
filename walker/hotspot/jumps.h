/* jumps.h - what HotSpot's code has in its registers when it jumps. Each processor has its own.
 * Context: signal. */
#pragma once

#include "platform/arch/emulate.h"
#include "walker/state.h"

/* As emulate_start, with what is known of the registers that the frame's callees kept for it. */
void jumps_start_emulating(struct walk *walk, struct emulator *emulator);

/* The caller of code that is about to jump away. False if what it left is no return address. */
bool jumps_find_caller(struct walk *walk, struct emulator *emulator, enum emulate_event event,
		       struct frame *caller);

/* Code that is called as the interpreter is gets its caller's own sp in a register, as its
 * arguments may have been laid out below that. Zero if it is not known. */
uintptr_t jumps_sender_sp(const struct emulator *emulator);

/* For these two the emulator has stopped at an indirect jump in `blob`. */
bool jumps_to_interpreter(const struct emulator *emulator, uintptr_t blob);
/* It is into an unrolled loop that follows. */
bool jumps_within_routine(const struct emulator *emulator, uintptr_t blob);

/* Leaves the stack pointer as it was when the handler began. */
void jumps_leave_deopt_handler(struct emulator *emulator);

/* The rest is for an interpreter that may be entering or leaving a method. */

/* Whether the slots at the frame pointer have all been filled, if it points at a frame. */
bool interpreter_has_filled_slots(struct walk *walk);
/* For a frame that has not. `caller` comes as the slots have it, and is mended. Zero on failure. */
uintptr_t interpreter_half_built_method(struct walk *walk, struct frame *caller);
/* True if the code has no frame of its own: the frame pointer is still, or again, whatever the
 * caller had in it. The caller's sp is zero if it is lost. `*entered` is set if a method is. */
bool interpreter_find_frameless_caller(struct walk *walk, struct frame *caller, uintptr_t *entered);
