#include "platform/arch/aarch64/decode.h"
#include "platform/arch/guard.h"
#include "platform/arch/hot.h"

EVERY_SAMPLE bool interrupted_in_kernel(const ucontext_t *context)
{
	struct guard guard = { 0 };

	guard_allow_trap(&guard, &context->uc_sigmask);

	uint64_t around = guard_read(&guard, context->uc_mcontext.pc - A64_SIZE).value;

	return (uint32_t)around == A64_SVC || around >> 32 == A64_SVC;
}
