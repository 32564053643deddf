/* guard.h - reads memory that may not be there.
 *
 * By default a page is probed with a system call before it is read, which changes nothing in the
 * host. A JVM handles SIGSEGV all day, so there guard_trap_faults makes the reads free instead. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What one walk knows to be readable. Zeroed, it knows nothing. */
struct guard {
	uintptr_t stack_low, stack_high;
	uintptr_t probed[4]; /* pages */
	bool trapping;
};

/* Context: signal. Lets the walk read without probing, if the thread's signal mask allows it. */
void guard_allow_trap(struct guard *guard, const sigset_t *blocked);

/* Context: signal. Reads the eight bytes at any address, aligned or not. */
bool guard_load_slow(struct guard *guard, uintptr_t address, uintptr_t *value);

/* Context: signal. As guard_load_slow, without a call for the thread's own stack. */
__attribute__((no_sanitize_address)) static inline bool
guard_load(struct guard *guard, uintptr_t address, uintptr_t *value)
{
	if (address >= guard->stack_low && address < guard->stack_high && address % 8 == 0) {
		// NOLINTNEXTLINE(clang-analyzer-core.NullDereference): no stack starts at zero
		*value = *(const uintptr_t *)address;
		return true;
	}
	return guard_load_slow(guard, address, value);
}

/* Context: signal. */
bool guard_copy(struct guard *guard, void *to, uintptr_t from, size_t size);

/* Context: thread. Chains a handler in front of the current SIGSEGV and SIGBUS handlers. */
void guard_trap_faults(void);
/* Context: thread. Goes back to probing if the host has since replaced that handler. */
void guard_check_trap(void);
