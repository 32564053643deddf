/* walk.h - the one stack walker. It is given a state, never a thread. */
#pragma once

#include "platform/arch/guard.h"
#include "walker/trace.h"

#include <ucontext.h>

/* Context: signal. Asks for the data that every walk reads first and, a little later, for what
 * that points to. */
void walk_prefetch(void);
void walk_prefetch_further(void);

/* Context: signal, holding a ring claim. Walks the interrupted stack, for at most `depth` frames.
 * The trace ends in a mark unless it reached the root. */
void walk_interrupted(const ucontext_t *context, unsigned depth, struct trace *trace);

/* Context: thread, holding a ring claim. Walks the calling Java thread from its last Java frame. */
void walk_caller(unsigned depth, struct trace *trace);

/* Context: thread, holding a ring claim, with the fault signals as `blocked` has them. Walks the
 * calling thread from a frame further up its stack. */
void walk_from(const struct frame *frame, const sigset_t *blocked, unsigned depth,
	       struct trace *trace);

/* Context: a thread that leaves the fault signals open, holding a ring claim. Walks a stack that
 * was copied a moment ago, as far as the copy goes. */
void walk_copy(const saved_register *registers, struct guard_copies *copies, unsigned depth,
	       struct trace *trace);

/* Another thread, which is blocked in the kernel. */
struct sleeper {
	uintptr_t pc, sp; /* zero if the kernel does not tell; pc is past the instruction's start */
	uintptr_t java_thread; /* zero if it is none */
	struct guard_copies *copies;
};

/* Context: a thread that leaves the fault signals open, for these five. The sleeper may wake or
 * end at any moment. That does no harm, but the answer then means nothing. */

/* Holding a ring claim. */
void walk_sleeper(const struct sleeper *sleeper, unsigned depth, struct trace *trace);
/* The same, from a frame further up that it has told of, or from its last Java frame if that pc is
 * zero. It need not be asleep. */
void walk_waiter(const struct sleeper *sleeper, const struct frame *frame, unsigned depth,
		 struct trace *trace);
/* Holding a ring claim. Of a virtual thread that has yielded, to which a global reference has this
 * slot. If it is mounted meanwhile, the trace has only a mark. */
void walk_unmounted(uintptr_t slot, struct guard_copies *copies, unsigned depth,
		    struct trace *trace);
/* Puts only its Java name, or that of the virtual thread that it is carrying, if that can be read.
 * It need not be asleep. */
void walk_sleepers_name(const struct sleeper *sleeper, bool is_carrying, struct trace *trace);
/* As walk_java_thread_id. */
uint64_t walk_sleepers_id(const struct sleeper *sleeper);

/* Context: signal. Thread.threadId() of the calling thread, or of the virtual thread that it
 * carries. Zero if that is not known. `blocked` is its signal mask. */
uint64_t walk_java_thread_id(const sigset_t *blocked);
