/* holds.h - samples the threads that hold the locks which others wait for.
 *
 * A waiter's record names the hold, and the holder's stack comes in a record of its own. One that
 * sleeps is walked from outside. One that runs gives its stack at the next tick that finds it with
 * that lock. Context: a thread of ours that is sampling wall time, unless noted. */
#pragma once

#include "sampler/shared.h"

enum {
	HOLDS = 128
};

struct hold {
	struct lock_hold lock;
	uint32_t number;
	_Atomic pid_t watched; /* the thread whose ticks look at the lock, or zero */
	bool is_wanted;	       /* since it was last sampled */
	bool is_unmounted, has_been_named;
	uint64_t wanted_ns;
	pid_t tid;
	uintptr_t java_thread;
	/* If the holder was walked asleep: its clock, and what it waited for. */
	uint64_t cpu_ns;
	struct awaited awaited;
};

struct holds {
	pthread_mutex_t lock;
	_Atomic unsigned count;
	struct hold all[HOLDS];
};

/* Asks for a sample of the holder, if there is one. Sets the header's flags and hold. */
void holds_want(const struct awaited *awaited, struct sample_header *header);

/* After the waiters. A caller with no `files` opens none, and leaves the walks to the wall thread.
 */
void holds_sample(struct thread_list *java_threads, struct task_files *files);

/* For virtual threads. Gives the holds that are wanted, and that no thread of the VM has. Returns
 * how many, at most HOLDS. */
struct unmounted_hold {
	struct lock_hold lock;
	uint32_t number;
};

size_t holds_take_unmounted(struct unmounted_hold *holds);

/* Context: signal, for these two. */
bool holds_goes_on(struct guard *guard, const struct lock_hold *hold);
void holds_on_signal(pid_t tid, const struct tick *tick);
