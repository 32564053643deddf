/* expression.h - the DWARF expressions that compilers, linkers and assembly put in .eh_frame. */
#pragma once

#include "walker/native.h"

/* Context: signal. `block` holds a length and the operations; the stack starts with `initial`. */
bool expression_evaluate(const struct native_cursor *cursor, const struct frame *frame,
			 uintptr_t block, uintptr_t initial, uintptr_t *result);
