/* thread.h - starting sigwalk's own threads. Context: thread.
 *
 * In a host they are bare: the C library does not know of them. So it keeps its fast paths for one
 * thread, calls no allocator for them, and leaves them out when it changes ids. A bare thread may
 * make system calls and handle text, as scripts/imports.toml lists. What needs more, such as the
 * loader, a JVM or libcurl, runs on a libc thread: see runtime_spawn_with_libc. */
#pragma once

#include "platform/os/waiting.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

typedef void *thread_fn(void *argument);

struct joinable {
	struct own_thread *bare; /* NULL for a libc thread */
	pthread_t libc;
};

/* The new thread is of the caller's kind, and shares its descriptor table and root. It blocks every
 * signal but faults, so that it never takes one that was meant for the host. It is detached if
 * `thread` is NULL. `name` is at most 15 bytes, and lasts. Returns 0 or -errno. */
int thread_start(struct joinable *thread, const char *name, thread_fn *run, void *argument);
void thread_join(const struct joinable *thread);

/* A thread that runs until it is asked to stop. A zeroed one is not started. */
struct stoppable {
	struct joinable thread;
	atomic_uint is_stopping; /* a flag, which `run` waits for */
	bool is_started;
};

/* Each does nothing if it has been done. */
int thread_start_stoppable(struct stoppable *thread, const char *name, thread_fn *run,
			   void *argument);
void thread_stop(struct stoppable *thread);

enum thread_style {
	THREAD_BARE = 1 << 0,
	/* A bare thread's root, directory and umask are its own, except in qemu-user. */
	THREAD_OWN_ROOT = 1 << 1,
	THREAD_OWN_TABLE = 1 << 2, /* see descriptors_unshare */
	THREAD_KEEPS_STANDARD = 1 << 3,
	/* A libc thread has room on its stack for a JVM, or for exit handlers. */
	THREAD_RUNS_HOST_CODE = 1 << 4,
};

/* The same, detached. Only a libc thread or the host's may start a libc thread. */
int thread_start_as(unsigned style, const char *name, thread_fn *run, void *argument);

bool thread_is_ours(pid_t tid);
/* The kernel lists a thread for a moment after its end. */
bool thread_lingers(struct own_thread *thread);
/* NULL for a thread of the host's, and outside a host. It makes no system call. */
struct own_thread *thread_self(void);
bool thread_is_bare(void);

/* Says that the calling thread's work is no reason for an exit to wait. */
void thread_set_background(void);
