/* borrowed_thread.h - borrows a traced thread to call functions, and gives it back as it was.
 * Context: the helper. */
#pragma once

#include "cli/attach/tracee.h"
#include "platform/os/remote.h"

struct borrowed_thread {
	const struct remote *remote;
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
 * takes no signal until borrowed_end, but for `open_signal`. On failure it is as it was. */
bool borrowed_begin(struct borrowed_thread *borrowed, int open_signal);
void borrowed_end(struct borrowed_thread *borrowed);

/* Returns the address of a copy on the stack. */
uintptr_t borrowed_push(struct borrowed_thread *borrowed, const void *bytes, size_t size);
/* Returns the result, or -ESRCH. */
long borrowed_system_call(struct borrowed_thread *borrowed, struct traced_call call);

/* These two call a function. */
void borrowed_start(struct borrowed_thread *borrowed, uintptr_t function,
		    struct traced_call arguments);
/* Returns 0, -ESRCH, or -ETIMEDOUT while the function runs on. */
int borrowed_await(struct borrowed_thread *borrowed, uint64_t deadline_ns, uintptr_t *result);
/* Both, with no deadline. Zero if the thread is gone. */
uintptr_t borrowed_call(struct borrowed_thread *borrowed, uintptr_t function,
			struct traced_call arguments);

#define BORROWED_ARGUMENTS(...) ((struct traced_call){ .arguments = { __VA_ARGS__ } })
