#include "sampler/threads.h"

#include "base/map.h"
#include "os/clock.h"
#include "os/tasks.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define SLOT_BYTES (MAX_THREADS * sizeof(struct thread))
#define OUR_PREFIX "sigwalk"
#define NAME_REFRESH_NS SECOND

static struct table {
	pthread_mutex_t lock;
	struct map by_tid;
	struct thread *free;
	size_t slots, alive;
} table = { .lock = PTHREAD_MUTEX_INITIALIZER };

void threads_lock(void)
{
	pthread_mutex_lock(&table.lock);
}

void threads_unlock(void)
{
	pthread_mutex_unlock(&table.lock);
}

struct thread *threads_find(pid_t tid)
{
	return map_get(&table.by_tid, (uint64_t)tid);
}

/* Never unmapped: a late tick may point into it. Pages cost memory only once used. */
static bool map_slots(void)
{
	void *slots = mmap(NULL, SLOT_BYTES, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (slots == MAP_FAILED)
		return false;
	madvise(slots, SLOT_BYTES, MADV_NOHUGEPAGE);
	sampler_shared.threads = slots;
	return true;
}

struct thread *threads_add(pid_t tid)
{
	if ((!sampler_shared.threads && !map_slots()) ||
	    (!table.free && table.slots == MAX_THREADS))
		return NULL;

	struct thread *thread = table.free ? table.free : &sampler_shared.threads[table.slots];

	if (!map_put(&table.by_tid, (uint64_t)tid, thread))
		return NULL;
	if (table.free)
		table.free = thread->next_free;
	else
		table.slots++;
	table.alive++;
	*thread = (struct thread){ .tid = tid,
				   .perf_number = -1,
				   .life = THREAD_ALIVE,
				   .added_at_ns = clock_ns(CLOCK_MONOTONIC) };
	return thread;
}

void threads_mark_gone(struct thread *thread)
{
	table.alive -= thread->life != THREAD_GONE;
	thread->life = THREAD_GONE;
}

void threads_remove(struct thread *thread)
{
	threads_mark_gone(thread);
	/* A new thread may have taken over its tid. */
	if (threads_find(thread->tid) == thread)
		map_remove(&table.by_tid, (uint64_t)thread->tid);
	free(thread->given_name);
	thread->life = THREAD_FREE;
	thread->tid = 0;
	thread->next_free = table.free;
	table.free = thread;
}

size_t threads_alive(void)
{
	return table.alive;
}

size_t threads_slots(void)
{
	return table.slots;
}

/* Threads mostly rename themselves when young, so that is when the kernel is asked most often. */
static const char *kernel_name(struct thread *thread)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC);
	uint64_t stale = now - thread->named_at_ns;

	if (thread->life != THREAD_GONE &&
	    (stale > NAME_REFRESH_NS || stale > (now - thread->added_at_ns) / 2)) {
		tasks_read_name(thread->tid, thread->later_name);
		thread->named_at_ns = now;
	}
	if (thread->later_name[0])
		return thread->later_name;
	/* Pairs with handler_bind's release. */
	return atomic_load_explicit(&thread->heard, memory_order_acquire) ? thread->first_name
									  : NULL;
}

const char *threads_name(struct thread *thread)
{
	const char *given = thread->given_name, *kernel = kernel_name(thread);

	if (!given || !kernel)
		return given ? given : kernel;

	bool renamed = strcmp(kernel, thread->first_name) != 0 &&
		       strncmp(kernel, given, KERNEL_NAME_SIZE - 1) != 0;

	return renamed ? kernel : given;
}

bool threads_is_ours(struct thread *thread)
{
	const char *name = threads_name(thread);

	thread->ours = name && strncmp(name, OUR_PREFIX, strlen(OUR_PREFIX)) == 0;
	return thread->ours;
}

/* Another thread may have been changing the map or a name, so those are leaked. */
void threads_forked(void)
{
	if (sampler_shared.threads)
		madvise(sampler_shared.threads, SLOT_BYTES, MADV_DONTNEED);
	table = (struct table){ .lock = PTHREAD_MUTEX_INITIALIZER };
}
