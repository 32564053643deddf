#include "platform/arch/guard.h"
#include "platform/arch/guard_trap.h"

static const int fault_signals[2] = { SIGSEGV, SIGBUS };

void guard_trap_faults(uint64_t held)
{
	static bool tried;

	if (tried)
		return;
	tried = true;
	for (int i = 0; i < 2; i++) {
		struct sigaction action;

		/* Only in front of a real handler: a default action cannot be called. */
		if (sigaction(fault_signals[i], NULL, &action) != 0 ||
		    !(action.sa_flags & SA_SIGINFO) || action.sa_handler == SIG_DFL ||
		    action.sa_handler == SIG_IGN)
			return;
		guard_chained[i] = action;
		action.sa_sigaction = guard_on_fault;

		uint64_t mask = guard_mask_of(&action.sa_mask) | held;

		memcpy(&action.sa_mask, &mask, sizeof(mask));
		sigaction(fault_signals[i], &action, NULL);
	}
	guard_check_trap();
}

void guard_check_trap(void)
{
	bool ours = true;

	for (int i = 0; i < 2 && ours; i++) {
		struct sigaction action;

		ours = sigaction(fault_signals[i], NULL, &action) == 0 &&
		       action.sa_sigaction == guard_on_fault;
	}
	if (guard_trapping != ours)
		guard_trapping = ours;
}
