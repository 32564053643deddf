/* scan.h - finds the caller of code that has no FDE, by following its instructions to a return.
 *
 * Such code is the C runtime's _init and _fini, lld's PLT, the end of clone, and assembly. */
#pragma once

#include "walker/native/row.h"

/* Context: signal. The row holds for this frame alone. False unless the instructions prove it. */
bool scan_find_row(struct guard *guard, const struct frame *frame, struct row *row);
