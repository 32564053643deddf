/* scan.h - reads the instructions of code that has no FDE. Context: signal.
 *
 * Such code is the C runtime's _start, _init and _fini, lld's PLT, the end of clone, and assembly.
 */
#pragma once

#include "walker/native.h"

bool scan_is_signal_trampoline(struct guard *guard, const struct frame *frame);
/* Whether the function is entered by a call that a signal handler fakes, as Go's asyncPreempt is.
 */
bool scan_is_injected(struct guard *guard, uintptr_t function);
bool scan_is_root(struct guard *guard, const struct frame *frame);

enum scan_reach {
	/* For generated code, which has a frame pointer to fall back on. */
	SCAN_NEAR = 192,
	/* Assembly unrolls its loops. */
	SCAN_FAR = 4096,
};

/* Follows the code, for at most `reach` instructions on each path, to a return, and turns `frame`
 * into its caller. False, with `frame` unchanged, unless the instructions prove the answer. */
bool scan_step(struct native_cursor *cursor, struct frame *frame, enum scan_reach reach);
