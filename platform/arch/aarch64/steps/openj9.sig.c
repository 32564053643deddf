#include "platform/arch/emulate.h"

/* The direct walker is never used for OpenJ9 here: see ARCH_WALKS_OPENJ9. */
bool code_has_no_openj9_frame(struct guard *guard, uintptr_t start, uintptr_t pc)
{
	(void)guard;
	(void)start;
	(void)pc;
	return false;
}
