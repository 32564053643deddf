/* guard.h - reads memory that may not be there.
 *
 * By default a page is probed with a system call before it is read, which changes nothing in the
 * host. A JVM handles SIGSEGV all day, so there guard_trap_faults makes the reads free instead. */
#pragma once

#include "platform/arch/arch.h"

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/types.h>

/* The bytes of user space, after its first page. */
#define GUARD_ANYWHERE ((UINT64_C(1) << ARCH_USER_ADDRESS_BITS) - ARCH_PAGE)

enum {
	GUARD_BLOCK = 2048,
	GUARD_BLOCKS = 16,
};

/* Memory as the kernel has copied it, for a reader who is not the thread that keeps it mapped. */
struct guard_copies {
	uintptr_t at[GUARD_BLOCKS]; /* zero before a walk */
	unsigned char bytes[GUARD_BLOCKS][GUARD_BLOCK];
	/* If set, it is the memory of this thread's process, but for one block of the reader's. */
	pid_t remote;
	uintptr_t own_block;
	/* If set, what a stack held a moment ago, from `stack_at` up. */
	const unsigned char *stack;
	uintptr_t stack_at, stack_size;
	bool may_trap; /* for all else */
};

/* What one walk knows to be readable. Zeroed, it knows nothing. */
struct guard {
	uint64_t trapped; /* GUARD_ANYWHERE if faults are caught, else zero */
	uintptr_t stack_low, stack_high;
	uintptr_t probed[4];	     /* pages */
	struct guard_copies *copies; /* if set, used in place of probing */
};

/* Context: signal, for these two. The kernel's part of a set is its first word. */
static inline uint64_t guard_mask_of(const sigset_t *blocked)
{
	uint64_t mask;

	memcpy(&mask, blocked, sizeof(mask));
	return mask;
}

static inline bool guard_blocks_faults(const sigset_t *blocked)
{
	return guard_mask_of(blocked) & (1 << (SIGSEGV - 1) | 1 << (SIGBUS - 1));
}

/* Context: signal. Asks for what guard_allow_trap reads. */
void guard_prefetch(void);

/* Context: signal. Lets the walk read without probing, if the thread's signal mask allows it. */
void guard_allow_trap(struct guard *guard, const sigset_t *blocked);

/* Context: a thread of ours. For memory that another thread may unmap at any moment. */
struct guard guard_for_other_thread(struct guard_copies *copies);

struct guard_word guard_probe_and_try(struct guard *guard, uintptr_t address);

/* Context: signal, for these two. They read the eight bytes at any address, aligned or not. */
static inline struct guard_word guard_read(struct guard *guard, uintptr_t address)
{
	if (__builtin_expect(address - ARCH_PAGE < guard->trapped, 1))
		return guard_try(address);
	return guard_probe_and_try(guard, address);
}

static inline bool guard_load(struct guard *guard, uintptr_t address, uintptr_t *value)
{
	struct guard_word word = guard_read(guard, address);

	*value = word.value;
	return !word.failed;
}

/* Context: signal. */
bool guard_copy(struct guard *guard, void *to, uintptr_t from, size_t size);

/* Context: thread. Chains a handler in front of the current SIGSEGV and SIGBUS handlers. The
 * signals in the mask `held` then wait while those run. */
void guard_trap_faults(uint64_t held);
/* Context: thread. Goes back to probing if the host has since replaced that handler. */
void guard_check_trap(void);
