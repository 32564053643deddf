/* open_waits.h - waits for a lock that have not ended, such as those of a stall or a deadlock.
 *
 * A waiter only leaves a note, since most waits are short. The consumer walks the stack of one that
 * lasts, from outside, and takes its time as it passes. The waiter records what is left. */
#pragma once

#include "consumer/source.h"
#include "platform/os/thread.h"
#include "walker/hotspot/thread_list.h"
#include "walker/walk.h"

/* For the waits that leave no note: see java_waiters.h and mutex_waiters.h. */
#define WAITS_POLL_NS (10 * MILLISECOND)

enum {
	OPEN_WAITS_SLOTS = 4096,
	WAITS_POLL_SHARE = 200, /* of a CPU */
};

struct open_wait;

/* What a waiter keeps. A zeroed one is no wait. */
struct own_wait {
	uint64_t started_ns, thread;
	struct open_wait *open; /* NULL if too many threads wait */
};

/* Context: the waiter, for these three. They neither lock nor allocate. */

/* `signature` is that of the lock's class, and must last until the end. */
struct own_wait open_waits_begin_native(const char *signature, const struct frame *caller);
/* `thread` is its Java id. With no signature, the consumer does not walk it. */
struct own_wait open_waits_begin_java(uint64_t thread, const char *signature);
/* Returns the sample for the time that is yet to be recorded, or one with no count. Waits of at
 * least `threshold_ns` are all recorded. A shorter one is with a chance in proportion to its
 * length, and then counts as that long. One under `least_ns` is none. */
struct sample_header open_waits_end(struct own_wait wait, uint64_t threshold_ns, uint64_t least_ns);

/* Context: any thread, for these four. */

/* Waits that began before now are left to the polls. */
void open_waits_restart(void);
/* Whether the thread, by its Java id or in a native program its tid, may record its wait itself. */
bool open_waits_has(uint64_t thread);
/* Its wait, if the consumer does not walk it and enough of it is yet to be recorded. */
struct open_wait *open_waits_find_unwalked(uint64_t thread, uint64_t now_ns, uint64_t *since_ns);
/* Claims that time. Fails if the wait has ended, and what was read of it then means nothing. */
bool open_waits_take(struct open_wait *wait, uint64_t since_ns, uint64_t now_ns);

/* The state of the lock event's track. Context: the consumer, for the rest. */
struct open_waits {
	struct thread_list java_threads;
	struct known_wait {
		uint32_t ticket, stack, labels, span;
	} known[OPEN_WAITS_SLOTS];
	struct polls *polls; /* of mutex_waiters.h */
};

/* Hooks for a struct source. */
void open_waits_take_time(struct track *track);
void open_waits_note(struct track *track, const struct sample_header *header,
		     const struct row *row);
void open_waits_carry(struct track *track);
void open_waits_clear(struct track *track);
