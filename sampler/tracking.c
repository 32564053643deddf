#include "sampler/tracking.h"

#include "os/clock.h"
#include "os/log.h"
#include "os/tasks.h"
#include "sampler/cpu.h"
#include "sampler/handler.h"
#include "sampler/perf.h"
#include "sampler/threads.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#define SHORTEST_WAIT_NS MILLISECOND
#define LONGEST_WAIT_NS (100 * MILLISECOND)
/* After a new thread, more are likely: for this long every poll lists the threads. */
#define EAGER_NS (100 * MILLISECOND)
/* More than the ticks of a few running threads lag behind the clock. */
#define SUSPICIOUS_NS (20 * MILLISECOND)

enum {
	/* The wait grows to this fraction of the time since the last new thread. */
	BACK_OFF = 8,
	/* Listing takes at most this fraction of a CPU. */
	LISTING_SHARE = 50,
};

static struct tracking {
	uint64_t found_at_ns, next_listing_ns;
	/* CPU time less samples and losses. Ticks run ahead of the clock as often as behind it. */
	int64_t unsampled_ns, unsampled_at_listing_ns, taken_ns;
	bool found;
	bool announced; /* under threads_lock */
} tracking;

static bool is_sampling(void)
{
	return sampler_shared.cpu_interval_ns || sampler_shared.wall_interval_ns;
}

static void arm(struct thread *thread)
{
	static bool told;

	if (sampler_shared.cpu_interval_ns && cpu_arm(thread) == -EAGAIN && !told) {
		told = true;
		log_line("some threads stay unsampled for want of timers: raise `ulimit -i`");
	}
}

static void bury(struct thread *thread)
{
	threads_mark_gone(thread);
	cpu_disarm(thread);
}

static void note_listed(pid_t tid)
{
	threads_lock();

	struct thread *thread = threads_find(tid);

	if (!thread || thread->life == THREAD_GONE) {
		thread = threads_add(tid);
		tracking.found = true;
	}
	if (thread) {
		thread->listed = true;
		if (thread->has_timer)
			thread->overdue_ns = cpu_chase(thread);
		else
			arm(thread);
	}
	threads_unlock();
}

static int list_threads(void)
{
	int err = tasks_list(note_listed);

	threads_lock();
	threads_for_each(thread) {
		if (thread->life != THREAD_GONE && !thread->listed && !tasks_exists(thread->tid))
			bury(thread);
		thread->listed = false;
	}
	threads_unlock();
	return err;
}

void tracking_start(void)
{
	int err = list_threads();

	if (err) {
		log_line("most threads stay unsampled: cannot list /proc/self/task: %s",
			 strerror(-err));
		note_listed(getpid());
	}
	tracking.found_at_ns = clock_ns(CLOCK_MONOTONIC);
	tracking.next_listing_ns = 0;
}

static void subtract_samples(struct thread *thread)
{
	uint64_t sampled_ns = relaxed_load(thread->sampled_ns);

	tracking.unsampled_ns -= (int64_t)(sampled_ns - thread->swept_ns);
	if (sampled_ns != thread->swept_ns || !thread->has_timer)
		thread->overdue_ns = 0;
	thread->swept_ns = sampled_ns;
}

/* Returns how many threads are left. */
static size_t sweep(uint64_t now_ns)
{
	threads_lock();
	threads_for_each(thread) {
		subtract_samples(thread);
		if (thread->life == THREAD_GONE)
			threads_remove(thread);
		else if (thread->life == THREAD_ALIVE)
			cpu_tend(thread, now_ns);
		else if (!tasks_exists(thread->tid))
			bury(thread);
		else if (thread->active_at_ns + LONGEST_WAIT_NS < now_ns)
			thread->life = THREAD_ALIVE;
	}

	size_t alive = threads_alive();

	threads_unlock();
	return alive;
}

/* A thread that replaces another leaves the count as it was, but its time goes unsampled. */
static bool may_have_changed(size_t alive, uint64_t now_ns)
{
	return now_ns - tracking.found_at_ns < EAGER_NS ||
	       tracking.unsampled_ns - tracking.unsampled_at_listing_ns > (int64_t)SUSPICIOUS_NS ||
	       tasks_count() != alive;
}

static void look_for_threads(uint64_t now_ns)
{
	uint64_t cpu_before_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	tracking.found = false;
	list_threads();

	uint64_t cost_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before_ns;

	tracking.next_listing_ns = now_ns + LISTING_SHARE * cost_ns;
	/* Its own cost is no reason to list again. */
	tracking.unsampled_at_listing_ns = tracking.unsampled_ns + (int64_t)cost_ns;
	threads_lock();
	/* In a host that announces its threads, what was found was most likely about to. */
	if (tracking.found && !tracking.announced)
		tracking.found_at_ns = now_ns;
	tracking.announced = false;
	threads_unlock();
}

uint64_t tracking_poll(void)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC);
	size_t alive = sweep(now);

	if (!is_sampling())
		return SECOND;
	if (now >= tracking.next_listing_ns && may_have_changed(alive, now))
		look_for_threads(now);

	uint64_t wait = MAX((now - tracking.found_at_ns) / BACK_OFF, SHORTEST_WAIT_NS);

	if (tracking.next_listing_ns > now)
		wait = MAX(wait, tracking.next_listing_ns - now);
	return MIN(wait, LONGEST_WAIT_NS);
}

void tracking_add_cpu_time(uint64_t cpu_ns)
{
	tracking.unsampled_ns += (int64_t)cpu_ns;
}

uint64_t tracking_take_unsampled_ns(void)
{
	uint64_t overdue_ns = 0;

	threads_lock();
	threads_for_each(thread) {
		subtract_samples(thread);
		overdue_ns += thread->overdue_ns;
	}
	threads_unlock();

	int64_t fresh_ns = MAX(tracking.unsampled_ns - (int64_t)overdue_ns - tracking.taken_ns, 0);

	tracking.taken_ns += fresh_ns;
	return (uint64_t)fresh_ns;
}

void tracking_forked(void)
{
	tracking = (struct tracking){ 0 };
}

/* An entry under the caller's tid is either its own or that of a thread that had the tid before.
 * Its timer is replaced in both cases. */
static void enrol_self(void)
{
	struct thread *thread = threads_find(gettid());

	if (thread && thread->life != THREAD_GONE)
		cpu_disarm(thread);
	else
		thread = threads_add(gettid());
	if (!thread)
		return;
	handler_bind(thread);
	if (sampler_shared.cpu_interval_ns)
		cpu_arm_self();
}

void sampler_thread_started(const char *name)
{
	char *copy = name ? strdup(name) : NULL;

	threads_lock();
	tracking.announced = true;
	if (!sampler_self)
		enrol_self();
	if (sampler_self) {
		char *old = sampler_self->given_name;

		sampler_self->given_name = copy;
		sampler_self->life = THREAD_ALIVE;
		copy = old;
	}
	threads_unlock();
	free(copy);
}

/* The timer stays until the thread is gone: one that only leaves the JVM is still sampled. */
void sampler_thread_ending(void)
{
	struct thread *self = sampler_self;

	if (!self)
		return;
	threads_lock();
	if (is_sampling()) {
		perf_close(self);
		self->life = THREAD_ENDING;
		self->active_at_ns = clock_ns(CLOCK_MONOTONIC);
	} else {
		sampler_self = NULL;
		cpu_disarm(self);
		threads_remove(self);
	}
	threads_unlock();
}
