/* scan.h - reads the instructions of code that has no FDE. Context: signal.
 *
 * Such code is the C runtime's _start, _init and _fini, lld's PLT, the end of clone, and assembly.
 */
#pragma once

#include "walker/native.h"

bool scan_is_signal_trampoline(struct guard *guard, const struct frame *frame);
bool scan_is_root(struct guard *guard, const struct frame *frame);

/* Follows the code to a return, and turns `frame` into its caller. False, with `frame` unchanged,
 * unless the instructions prove the answer. */
bool scan_step(struct native_cursor *cursor, struct frame *frame);
