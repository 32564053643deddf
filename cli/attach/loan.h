/* loan.h - borrows a traced thread to call functions, and gives it back as it was.
 * Context: the helper. */
#pragma once

#include "cli/attach/tracee.h"
#include "platform/os/stranger.h"

struct loan {
	const struct stranger *stranger;
	struct tracee *tracee;
	/* A system call instruction that nothing uses, for functions to return to. */
	uintptr_t trap;
	uintptr_t sp; /* what is below is free; at first, on the thread's own stack */
	bool was_asleep;

	/* What is given back. */
	struct traced registers;
	uint64_t signal_mask;
	unsigned vector_set;
	size_t vector_size;
	unsigned char vectors[32 << 10];
};

/* The caller has set all above `sp`, and `was_asleep`. The thread is paused or entering a call. It
 * takes no signal until loan_end, but for `open_signal`. On failure it is as it was. */
bool loan_begin(struct loan *loan, int open_signal);
void loan_end(struct loan *loan);

/* Returns the address of a copy on the stack. */
uintptr_t loan_push(struct loan *loan, const void *bytes, size_t size);
/* Returns the result, or -ESRCH. */
long loan_system_call(struct loan *loan, struct traced_call call);

/* These two call a function. */
void loan_start(struct loan *loan, uintptr_t function, struct traced_call arguments);
/* Returns 0, -ESRCH, or -ETIMEDOUT while the function runs on. */
int loan_await(struct loan *loan, uint64_t deadline_ns, uintptr_t *result);
/* Both, with no deadline. Zero if the thread is gone. */
uintptr_t loan_call(struct loan *loan, uintptr_t function, struct traced_call arguments);

#define LOAN_ARGUMENTS(...) ((struct traced_call){ .arguments = { __VA_ARGS__ } })
