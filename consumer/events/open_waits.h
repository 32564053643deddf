/* open_waits.h - waits for a lock that have not ended, such as those of a stall or a deadlock.
 *
 * A waiter only leaves a note, since most waits are short. The consumer walks the stack of one that
 * lasts, from outside, and takes its time as it passes. The waiter records what is left. */
#pragma once

#include "consumer/source.h"
#include "walker/hotspot/thread_list.h"
#include "walker/walk.h"

enum {
	OPEN_WAITS_SLOTS = 4096,
};

struct open_wait;

/* Context: the waiter, for these two. They neither lock nor allocate. */

/* `signature` is that of the lock's class, and must last until the end. `caller` is NULL for a Java
 * thread. Returns NULL if too many threads wait. */
struct open_wait *open_waits_begin(uint64_t now_ns, const char *signature,
				   const struct frame *caller);
/* Returns the time from which the wait is yet to be recorded. */
uint64_t open_waits_end(struct open_wait *wait);

/* The state of the lock event's track. Context: the consumer, for the rest. */
struct open_waits {
	struct thread_list java_threads;
	struct known_wait {
		uint32_t ticket, stack, labels, span;
	} known[OPEN_WAITS_SLOTS];
	uint64_t on_since_ns;
};

/* Hooks for a struct source. */
void open_waits_take_time(struct track *track);
void open_waits_note(struct track *track, const struct sample_header *header,
		     const struct row *row);
void open_waits_carry(struct track *track);
void open_waits_clear(struct track *track);
