#include "sampler/threads.h"

#include "platform/os/cpu_timer.h"
#include "platform/os/runtime.h"
#include "platform/os/tasks.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>

#define SLOT_BYTES (MAX_THREADS * sizeof(struct thread))
#define NAME_REFRESH_NS SECOND
#define RECOUNT_NS (100 * MILLISECOND)

enum {
	SLOTS_AT_ONCE = 256,
	TIMER_STEPS = 8,
};

void threads_lock(struct thread_table *table)
{
	pthread_mutex_lock(&table->lock);
}

void threads_unlock(struct thread_table *table)
{
	pthread_mutex_unlock(&table->lock);
}

struct thread *threads_find(const struct thread_table *table, pid_t tid)
{
	return map_get(&table->by_tid, (uint64_t)tid);
}

/* It stays mapped: a late tick may point into it. It is opened up step by step, since mlockall
 * would fill whatever can be written. */
static bool make_room_for_slot(void)
{
	void *slots = sampler_shared.threads;

	if (!slots)
		slots = mmap(NULL, SLOT_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (slots == MAP_FAILED || sampler_shared.slots == MAX_THREADS)
		return false;
	sampler_shared.threads = slots;
	return sampler_shared.slots % SLOTS_AT_ONCE != 0 ||
	       mprotect(slots, (sampler_shared.slots + SLOTS_AT_ONCE) * sizeof(struct thread),
			PROT_READ | PROT_WRITE) == 0;
}

struct thread *threads_add(struct thread_table *table, pid_t tid)
{
	if (!table->free && !make_room_for_slot())
		return NULL;

	struct thread *thread = table->free ?: &sampler_shared.threads[sampler_shared.slots];

	if (!map_put(&table->by_tid, (uint64_t)tid, thread))
		return NULL;
	if (table->free)
		table->free = thread->next_free;
	else
		sampler_shared.slots++;
	table->alive++;
	*thread = (struct thread){ .tid = tid,
				   .perf_number = -1,
				   .ours = thread_is_ours(tid),
				   .added_at_ns = clock_ns(CLOCK_MONOTONIC) };
	thread->life = THREAD_ALIVE;
	return thread;
}

void threads_mark_gone(struct thread_table *table, struct thread *thread)
{
	table->alive -= thread->life != THREAD_GONE;
	thread->life = THREAD_GONE;
}

void threads_remove(struct thread_table *table, struct thread *thread)
{
	threads_mark_gone(table, thread);
	/* A new thread may have taken over its tid. */
	if (threads_find(table, thread->tid) == thread)
		map_remove(&table->by_tid, (uint64_t)thread->tid);
	free(thread->given_name);
	thread->life = THREAD_FREE;
	thread->tid = 0;
	thread->owner = NULL;
	thread->next_free = table->free;
	table->free = thread;
}

/* Timers count against a limit on pending signals, which is for all of a user's processes. Half of
 * it is left to them, and it is taken in steps, since others of ours may be taking it too. */
static bool may_have_timer(struct thread_table *table)
{
	struct rlimit limit = { RLIM_INFINITY, RLIM_INFINITY };
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	getrlimit(RLIMIT_SIGPENDING, &limit);

	size_t half = limit.rlim_cur / 2, step = MAX(half / TIMER_STEPS, 1);

	if (table->timers < MIN(MAX(table->timers_allowed, step), half))
		return true;
	/* A host thread opens no file. The next listing comes back to it. */
	if ((runtime_current && !thread_self()) || now_ns < table->timers_counted_ns + RECOUNT_NS)
		return false;

	size_t used = MAX(tasks_signals_of_user(), table->timers);

	table->timers_allowed = table->timers + MIN(step, half - MIN(used, half));
	table->timers_counted_ns = used < half ? 0 : now_ns;
	return used < half;
}

int threads_create_timer(struct thread_table *table, const struct thread *thread, int signal,
			 void *value)
{
	if (!may_have_timer(table))
		return -EAGAIN;

	int timer = cpu_timer_create(thread->tid, signal, value);

	table->timers += timer >= 0;
	return timer;
}

void threads_delete_timer(struct thread_table *table, int timer)
{
	cpu_timer_delete(timer);
	table->timers--;
}

/* Threads mostly rename themselves when young, so that is when the kernel is asked most often. */
static bool has_stale_name(const struct thread *thread, uint64_t now)
{
	uint64_t stale = now - thread->named_at_ns;

	return thread->life != THREAD_GONE &&
	       (stale > NAME_REFRESH_NS || stale > (now - thread->added_at_ns) / 2);
}

/* Lets go of the lock meanwhile. Returns the thread, if it is still there. */
static struct thread *refresh_name(struct thread_table *table, pid_t tid, uint64_t now)
{
	char name[KERNEL_NAME_SIZE] = "";

	threads_unlock(table);
	tasks_read_name(tid, name);
	threads_lock(table);

	struct thread *thread = threads_find(table, tid);

	if (thread)
		thread->named_at_ns = now;
	if (thread && *name)
		memcpy(thread->later_name, name, sizeof(name));
	return thread;
}

static const char *best_name(const struct thread *thread)
{
	/* Pairs with handler_bind's release. */
	bool is_bound = atomic_load_explicit(&thread->owner, memory_order_acquire);
	const char *given = thread->given_name, *first = is_bound ? thread->first_name : NULL;
	const char *kernel = *thread->later_name ? thread->later_name : first;

	if (!given || !kernel)
		return given ? given : kernel;

	bool renamed = strcmp(kernel, thread->first_name) != 0 &&
		       strncmp(kernel, given, KERNEL_NAME_SIZE - 1) != 0;

	return renamed ? kernel : given;
}

bool threads_name(struct thread_table *table, pid_t tid, char *name, size_t size)
{
	threads_lock(table);

	uint64_t now = clock_ns(CLOCK_MONOTONIC);
	struct thread *thread = threads_find(table, tid);

	if (thread && has_stale_name(thread, now))
		thread = refresh_name(table, tid, now);

	const char *known = thread ? best_name(thread) : NULL;

	if (known)
		snprintf(name, size, "%s", known);
	threads_unlock(table);
	return known != NULL;
}

void threads_abandon(void)
{
	memset(sampler_shared.perf_hints, 0, sizeof(sampler_shared.perf_hints));
	if (sampler_shared.threads)
		munmap(sampler_shared.threads, SLOT_BYTES);
	sampler_shared.threads = NULL;
	sampler_shared.slots = 0;
}
