#include "cli/report/ahead.h"

#include <sched.h>
#include <sys/param.h>

/* Holding the lock. Does the next job, or waits for a change if none may start. */
static void work_or_wait(struct ahead *ahead)
{
	if (ahead->started >= ahead->count || ahead->started > ahead->awaited + ahead->lead) {
		thread_wait_for_change(&ahead->changed, &ahead->lock, THREAD_FOR_EVER);
		return;
	}

	size_t job = ahead->started++;

	pthread_mutex_unlock(&ahead->lock);
	ahead->work(job, ahead->context);
	pthread_mutex_lock(&ahead->lock);
	ahead->done[job % AHEAD_MAX_LEAD] = job + 1;
	thread_announce_change(&ahead->changed);
}

static void *help(void *context)
{
	struct ahead *ahead = context;

	pthread_mutex_lock(&ahead->lock);
	while (ahead->started < ahead->count)
		work_or_wait(ahead);
	pthread_mutex_unlock(&ahead->lock);
	return NULL;
}

void ahead_start(struct ahead *ahead)
{
	cpu_set_t cpus;
	size_t others = sched_getaffinity(0, sizeof(cpus), &cpus) ? 0 : CPU_COUNT(&cpus) - 1;
	size_t wanted = MIN(others, AHEAD_MAX_THREADS);

	ahead->lead = MIN(4 * wanted, AHEAD_MAX_LEAD - 1);
	while (ahead->thread_count < wanted &&
	       thread_start(&ahead->threads[ahead->thread_count], "reader", help, ahead) == 0)
		ahead->thread_count++;
}

void ahead_await(struct ahead *ahead, size_t job)
{
	pthread_mutex_lock(&ahead->lock);
	ahead->awaited = job;
	if (ahead->thread_count)
		thread_announce_change(&ahead->changed);
	while (ahead->done[job % AHEAD_MAX_LEAD] != job + 1)
		work_or_wait(ahead);
	pthread_mutex_unlock(&ahead->lock);
}

void ahead_stop(struct ahead *ahead)
{
	pthread_mutex_lock(&ahead->lock);
	ahead->count = 0;
	thread_announce_change(&ahead->changed);
	pthread_mutex_unlock(&ahead->lock);
	while (ahead->thread_count)
		thread_join(&ahead->threads[--ahead->thread_count]);
}
