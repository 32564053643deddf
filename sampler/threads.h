/* threads.h - the table of the process's threads. Context: thread, holding the table's lock. */
#pragma once

#include "sampler/shared.h"

/* Hosts' threads wait for this lock as they start and end, so no file is read under it. While
 * sampling is on, only the consumer removes a thread: it may let go of the lock and keep a slot. */
void threads_lock(struct thread_table *table);
void threads_unlock(struct thread_table *table);

struct thread *threads_find(const struct thread_table *table, pid_t tid);
/* NULL when out of slots or memory. Its tid must not be that of a live thread in the table. */
struct thread *threads_add(struct thread_table *table, pid_t tid);
void threads_mark_gone(struct thread_table *table, struct thread *thread);
void threads_remove(struct thread_table *table, struct thread *thread);

/* As cpu_timer_create. Each counts against the user's limit of queued signals, half of which is
 * left to the host. */
int threads_create_timer(struct thread_table *table, const struct thread *thread, int signal,
			 void *value);
void threads_delete_timer(struct thread_table *table, int timer);

/* The body may remove the thread. */
#define threads_for_each(each)                                                                     \
	for (struct thread * (each) = sampler_shared.slots ? sampler_shared.threads : NULL,        \
			     *end = (each) ? (each) + sampler_shared.slots : NULL;                 \
	     (each) != end; (each)++)                                                              \
		if ((each)->life != THREAD_FREE)

/* Not holding the lock, for these two. */

/* False if it has no name. */
bool threads_name(struct thread_table *table, pid_t tid, char *name, size_t size);

/* In the child of a fork: frees every slot, for a new table. */
void threads_abandon(void);
