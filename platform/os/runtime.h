/* runtime.h - sigwalk's threads inside a host, and the two descriptor tables that they use.
 *
 * All but a few share one table of their own, so the host can neither see, close nor inherit what
 * they open. One thread keeps the host's table and opens no file: it starts the threads that need
 * that table, and ends the process when the host's last thread has ended. */
#pragma once

#include "platform/os/log.h"
#include "platform/os/waiting.h"

#include <stdatomic.h>
#include <unistd.h>

enum {
	RUNTIME_MAX_THREADS = 512
};

/* A thread that starts others on request, so that they share its table. */
struct spawner {
	struct spawn_request *_Atomic requests;
	struct semaphore wake;
};

struct runtime {
	pid_t pid;
	_Atomic int failure;	 /* -errno, if its first threads could not start */
	atomic_uint is_stopping; /* a flag to wait for */
	struct spawner host_table, own_table;
	atomic_uint keepers; /* the threads that serve those */
	uint64_t delay_ns;
	void *(*first_task)(void *);
	void *first_argument;

	/* Each thread enters itself, so one that is listed is alive. */
	struct own_thread {
		_Atomic pid_t tid;
		atomic_bool is_background; /* its work is no progress towards an exit */
	} threads[RUNTIME_MAX_THREADS];
	_Atomic uint64_t thread_changes, progress;

	struct log log;
};

/* NULL outside a host. The plug-in has a copy of this pointer. */
extern struct runtime *_Atomic runtime_current;

/* False for NULL, and in a child made by vfork or a bare clone: that has our memory, but none of
 * our threads. */
static inline bool runtime_is_here(const struct runtime *runtime)
{
	return runtime && runtime->pid == getpid();
}

/* Context: a host thread. Makes a runtime that is zeroed but for its pid the current one, and
 * returns at once. After the delay it runs `first_task`, if there is one, in our own table. */
void runtime_start(struct runtime *runtime, uint64_t delay_ns, void *(*first_task)(void *),
		   void *argument);

/* Context: a host thread, for these two. */

/* Whether the caller is the only thread that is not ours. */
bool runtime_is_alone_with_caller(const struct runtime *runtime);
/* Ends the two threads that start the others, and waits a while for all of ours to have gone.
 * runtime_start may follow. */
void runtime_stop(struct runtime *runtime);

/* Context: any thread, for the rest. These two start a detached thread, and return 0 or -errno. */
int runtime_spawn(const char *name, void *(*run)(void *), void *argument);
/* For a thread that attaches to a JVM, whose code expects the host's descriptors. */
int runtime_spawn_in_host_table(const char *name, void *(*run)(void *), void *argument);

/* Says that bytes have moved: an exit goes on waiting for as long as they do. */
static inline void runtime_note_progress(void)
{
	struct runtime *runtime = runtime_current;

	if (runtime)
		runtime->progress++;
}

/* Waits until `*count` is zero. False if our threads neither compute nor move bytes for
 * `timeout_ns`, or after `limit_ns`. It takes no lock and allocates nothing. */
bool runtime_await(const atomic_uint *count, uint64_t timeout_ns, uint64_t limit_ns);
