/* wall.h - samples every thread as time passes, whether it runs or not, and wakes none.
 *
 * A thread of ours visits the threads in turn, a bounded number in each interval, and a visit
 * stands for all the intervals since the previous one. It walks a sleeper's stack itself. One that
 * is running might go to sleep before a signal arrived, so it gets a timer on its CPU clock, and
 * gives its stack at the kernel's next tick.
 *
 * A thread that is in a span does not wait for its turn, and its time there is counted apart. Nor
 * does one that carries virtual threads, once those have spans. */
#pragma once

#include "sampler/shared.h"

enum {
	/* Its timers' signals point this far into the thread's slot. */
	WALL_TIMER_OFFSET = 1,
	/* A thread's wall_owed is these, and the intervals that its next stack stands for. */
	WALL_OWED_QUEUED = 1 << 30,  /* SAMPLE_STATE_QUEUED records wait for that stack */
	WALL_OWED_WATCHED = 1 << 29, /* see holds.h */
	WALL_OWED_INTERVALS = WALL_OWED_WATCHED - 1,
};

/* Context: the consumer, not holding the table's lock. The thread rests while sampler_shared has no
 * wall interval. wall_start returns 0 or -errno. */
int wall_start(struct sampler *sampler);
/* It goes on while it has a poll. */
void wall_stop(struct sampler *sampler);

/* Context: as above. Has the thread also call `poll`, which returns how long to rest, or with NULL
 * no longer. That spares the host another thread. Returns 0 or -errno. */
int wall_set_poll(struct sampler *sampler, uint64_t (*poll)(void *context), void *context);

/* Context: as above. Every thread then gives a fresh stack. */
void wall_set_interval(struct sampler *sampler, uint64_t interval_ns);

/* Context: a thread of ours, not holding that lock. Has a thread call holds_on_signal at its next
 * tick. If it has no timer yet, that takes opening a file. */
void wall_ask_holder(pid_t tid, bool may_open_files);

/* Context: thread, holding the table's lock. Deletes its timer, and counts what it still owes. */
void wall_release(struct thread_table *table, struct thread *thread);

/* Context: signal. Takes a stack if one is owed. Any of our ticks will do for that. */
void wall_on_signal(struct thread *thread, const struct tick *tick);
