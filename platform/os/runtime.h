/* runtime.h - sigwalk's threads inside a host.
 *
 * The base thread has a descriptor table, root and umask of its own, which the threads that it
 * starts share. So the host can neither see, close nor inherit what they open. A keeper, if one is
 * needed, stays in the host's table and opens no file: it starts the threads that need that table,
 * or the C library. */
#pragma once

#include "platform/base/error.h"
#include "platform/os/following.h"
#include "platform/os/log.h"
#include "platform/os/thread.h"

#include <errno.h>
#include <stdatomic.h>
#include <unistd.h>

enum {
	RUNTIME_MAX_THREADS = 512,
	/* The errno for want of a libc thread. */
	RUNTIME_NO_LIBC = ENOLINK,
};

struct thread_start {
	const char *name;
	thread_fn *run;
	void *argument;
	unsigned style;
};

struct own_thread {
	atomic_bool is_held;	   /* otherwise it is free once the thread has ended */
	atomic_bool is_background; /* its work is no progress towards an exit */
	_Atomic pid_t listed_tid;  /* until the kernel has been seen to forget it */
	atomic_bool is_starting;
	bool has_own_table;
	_Atomic pid_t tid;     /* zero unless it is alive */
	void *_Atomic pointer; /* the thread pointer */
	const atomic_uint *_Atomic waits_on;
	const struct locked_work *_Atomic locked_work; /* see loader_lock.c */
	atomic_uint followed;			       /* the version of its credentials */
	struct thread_start start;
	char *memory; /* a bare thread's */
};

/* A thread that someone wants started. */
struct task {
	struct thread_start start; /* with no name, the base thread runs it itself */
	void (*report)(struct task *task, int err); /* the base thread reports only a failure */
	struct task *next;
};

enum keeper_kind {
	KEEPER_NONE,
	KEEPER_BARE,
	KEEPER_LIBC,
};

struct keeper {
	_Atomic enum keeper_kind kind;
	atomic_bool is_changing, is_retiring;
	atomic_uint has_gone; /* a flag to wait for */
	struct task *_Atomic tasks;
	struct semaphore wake;
};

struct runtime {
	pid_t pid;
	_Atomic int failure; /* -errno, if its base thread could not start */
	atomic_bool is_stopping, has_base;
	atomic_bool was_restored; /* from a checkpoint, which lacks our descriptors */
	struct task *_Atomic tasks;
	atomic_uint *_Atomic alarm, own_alarm;
	uint64_t delay_ns, watch_ns;
	thread_fn *main;
	struct keeper keeper;

	_Atomic uint64_t thread_changes, progress;
	atomic_uint threads_used;
	struct own_thread threads[RUNTIME_MAX_THREADS];
	struct following following;
	struct log log;
};

/* NULL outside a host. The plug-in has a copy of this pointer. */
extern struct runtime *_Atomic runtime_current;

/* `runtime` may be NULL. */
#define runtime_for_each_thread(thread, runtime)                                                   \
	for (struct own_thread * (thread) = (runtime) ? (runtime)->threads : NULL;                 \
	     (thread) && (thread) < (runtime)->threads + (runtime)->threads_used; (thread)++)

/* False for NULL, and in a child made by vfork or a bare clone: that has our memory, but none of
 * our threads. */
static inline bool runtime_is_here(const struct runtime *runtime)
{
	return runtime && runtime->pid == getpid();
}

/* Context: a host thread, down to runtime_stop. */

/* Makes a runtime that is zeroed but for its pid the current one, and returns at once. After the
 * delay the base thread runs `main`, which returns once runtime_rest is false. */
void runtime_start(struct runtime *runtime, uint64_t delay_ns, thread_fn *main, void *argument);

/* Makes sure of a keeper of at least that kind. With `renews` it has the caller's table, whichever
 * that is by now. Only a host whose allocator is safe for threads may have KEEPER_LIBC. */
void runtime_keep(enum keeper_kind kind, bool renews);

/* How many threads are the host's. Zero without /proc. */
size_t runtime_count_host_threads(void);
/* Ends the base thread and the keeper, and waits a while for all of ours to have gone.
 * runtime_start may follow. */
void runtime_stop(void);

/* Context: the base thread, for these two. */

/* Does what others have asked for, and then sleeps until runtime_wake or for that long. False once
 * it is to stop. */
bool runtime_rest(uint64_t pause_ns);
/* From now on it sleeps on this futex, which is nonzero if it has been woken. */
void runtime_use_alarm(atomic_uint *word);

/* Context: any thread, for the rest. */

/* Before a thread of ours uses a descriptor after a wait: it takes on the host's credentials, and
 * leaves the host's table if it finds itself there. `self` is NULL for a thread of the host's. */
void runtime_catch_up(struct own_thread *self);

/* Ends the base thread's rest, or else its next. It takes no lock. */
void runtime_wake(void);

/* For the base thread. It does not wait, so the task must stay until it has run or failed. */
void runtime_submit(struct task *task);

/* Starts a libc thread in the host's table, or as `style` says. Returns 0 or -errno. */
int runtime_spawn_with_libc(unsigned style, const char *name, thread_fn *run, void *argument);
/* For a thread that attaches to a JVM, whose code expects the host's descriptors. */
int runtime_spawn_for_jvm(const char *name, thread_fn *run, void *argument);

/* Says why a thread could not start for `purpose`, and returns `err`. */
int runtime_explain(int err, const char *purpose, struct error *error);

/* A bare thread could not get a table of its own, and will not run. */
void runtime_note_failure(thread_fn *run, int err);

/* Says that bytes have moved: an exit goes on waiting for as long as they do. */
static inline void runtime_note_progress(void)
{
	struct runtime *runtime = runtime_current;

	if (runtime)
		runtime->progress++;
}

void runtime_count_down(atomic_uint *count);
/* Waits until runtime_count_down has made `*count` zero. False if our threads neither compute nor
 * move bytes for `timeout_ns`, or after `limit_ns`. It takes no lock and allocates nothing. */
bool runtime_await(const atomic_uint *count, uint64_t timeout_ns, uint64_t limit_ns);
