#include "walker/native/prologue.h"

/* Every function that makes a call saves the frame pointer, so a caller's is never in doubt for
 * long. */
uintptr_t prologue_find_fp(struct guard *guard, uintptr_t function, const struct frame *frame)
{
	(void)guard, (void)function, (void)frame;
	return 0;
}
