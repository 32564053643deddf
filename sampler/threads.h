/* threads.h - the table of the process's threads. Context: thread, holding threads_lock. */
#pragma once

#include "sampler/shared.h"

/* Hosts' threads wait for this lock as they start and end, so it is held briefly. */
void threads_lock(void);
void threads_unlock(void);

struct thread *threads_find(pid_t tid);
/* NULL when out of slots or memory. Its tid must not be that of a live thread in the table. */
struct thread *threads_add(pid_t tid);
void threads_mark_gone(struct thread *thread);
void threads_remove(struct thread *thread);

/* How many are not known to be gone. */
size_t threads_alive(void);
/* No slot at or after this index has been used. */
size_t threads_slots(void);

/* The body may remove the thread. */
#define threads_for_each(each)                                                                     \
	for (struct thread * (each) = sampler_shared.threads,                                      \
			     *end = threads_slots() ? (each) + threads_slots() : (each);           \
	     (each) != end; (each)++)                                                              \
		if ((each)->life != THREAD_FREE)

/* NULL if it has none. Valid while the lock is held. */
const char *threads_name(struct thread *thread);

/* Whether it is one of the profiler's own, which go by their names. Sets `ours`. */
bool threads_is_ours(struct thread *thread);

/* In the child of a fork, without the lock: empties the table. */
void threads_forked(void);

/* As pthread_getcpuclockid makes it, which needs a pthread_t. */
static inline clockid_t threads_cpu_clock(const struct thread *thread)
{
	const unsigned per_thread = 4, scheduler_time = 2;

	return (clockid_t)(~(unsigned)thread->tid << 3 | per_thread | scheduler_time);
}
