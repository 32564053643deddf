#include "sampler/tracking.h"

#include "platform/os/clock.h"
#include "platform/os/log.h"
#include "platform/os/tasks.h"
#include "sampler/cpu.h"
#include "sampler/handler.h"
#include "sampler/perf.h"
#include "sampler/siblings.h"
#include "sampler/threads.h"
#include "sampler/wall.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SHORTEST_WAIT_NS MILLISECOND
#define FIRST_WAIT_NS (20 * MILLISECOND)
#define LONGEST_WAIT_NS (500 * MILLISECOND)
/* While threads end, so that their slots and timers are soon free again. */
#define ENDING_WAIT_NS (100 * MILLISECOND)
/* After a new thread, more are likely: for this long every poll lists the threads. */
#define EAGER_NS (100 * MILLISECOND)
/* More than the ticks of a few running threads lag behind the clock. */
#define SUSPICIOUS_NS (20 * MILLISECOND)
#define IDLE_NS (200 * MILLISECOND)

enum {
	/* The wait grows to this fraction of the time since the last new thread. */
	BACK_OFF = 8,
	/* Listing takes at most this fraction of a CPU, and less while it finds nothing. */
	LISTING_SHARE = 50,
	FRUITLESS_LISTING_SHARE = 250,
};

bool sampler_is_on(void)
{
	return sampler_shared.cpu_interval_ns || sampler_shared.wall_interval_ns;
}

/* Of one that has not been sampled for a while. False if there is none. */
static bool take_back_a_timer(struct sampler *sampler, uint64_t now_ns)
{
	struct tracking *tracking = &sampler->tracking;

	for (; tracking->next_donor < sampler_shared.slots; tracking->next_donor++) {
		struct thread *donor = &sampler_shared.threads[tracking->next_donor];

		if (donor->life == THREAD_ALIVE && donor->timer_signal && !perf_has_events(donor) &&
		    now_ns - MAX(donor->sampled_at_ns, donor->added_at_ns) > IDLE_NS) {
			cpu_disarm(&sampler->threads, donor);
			donor->timerless_cpu_ns = clock_ns(clock_of_thread(donor->tid));
			return true;
		}
	}
	return false;
}

/* When timers run short, those of idle threads go to threads that run. */
static void arm(struct sampler *sampler, struct thread *thread)
{
	struct thread_table *table = &sampler->threads;

	if (!sampler_shared.cpu_interval_ns ||
	    cpu_arm(table, thread, sampler_shared.signal) != -EAGAIN)
		return;

	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC),
		 cpu_ns = clock_ns(clock_of_thread(thread->tid));

	if (cpu_ns - thread->timerless_cpu_ns < sampler_shared.cpu_interval_ns)
		return;
	thread->timerless_cpu_ns = cpu_ns;
	thread->sampled_at_ns = now_ns;
	if (take_back_a_timer(sampler, now_ns))
		cpu_arm(table, thread, sampler_shared.signal);
	if (sampler->tracking.told_of_timers)
		return;
	sampler->tracking.told_of_timers = true;
	log_line("some threads stay unsampled for want of timers: raise `ulimit -i`");
}

static void bury(struct thread_table *table, struct thread *thread)
{
	threads_mark_gone(table, thread);
	cpu_disarm(table, thread);
	wall_release(table, thread);
}

static void note_listed(long tid, void *context)
{
	struct sampler *sampler = context;
	struct thread_table *table = &sampler->threads;

	threads_lock(table);

	struct thread *thread = threads_find(table, (pid_t)tid);

	if (!thread || thread->life == THREAD_GONE) {
		thread = threads_add(table, (pid_t)tid);
		sampler->tracking.found |= thread && !thread->ours;
	}
	if (thread) {
		thread->listed = true;
		if (thread->timer_signal)
			thread->overdue_ns = cpu_chase(table, thread);
		else if (!thread->ours)
			arm(sampler, thread);
	}
	threads_unlock(table);
}

static int list_threads(struct sampler *sampler)
{
	sampler->tracking.next_donor = 0;

	int err = tasks_list(note_listed, sampler);

	threads_lock(&sampler->threads);
	threads_for_each(thread) {
		if (thread->life != THREAD_GONE && !thread->listed && !tasks_exists(thread->tid))
			bury(&sampler->threads, thread);
		thread->listed = false;
	}
	threads_unlock(&sampler->threads);
	return err;
}

void tracking_start(struct sampler *sampler)
{
	uint64_t cpu_before_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	int err = list_threads(sampler);
	uint64_t cost_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before_ns;

	if (err) {
		log_line("most threads stay unsampled: cannot list them: %s", strerror(-err));
		note_listed(getpid(), sampler);
	}
	sampler->tracking.found_at_ns = clock_ns(CLOCK_MONOTONIC);
	sampler->tracking.next_listing_ns = sampler->tracking.found_at_ns +
					    MIN(cost_ns * FRUITLESS_LISTING_SHARE, FIRST_WAIT_NS);
}

static void subtract_samples(struct tracking *tracking, struct thread *thread)
{
	uint64_t sampled_ns = relaxed_load(thread->sampled_ns);

	tracking->unsampled_ns -= (int64_t)(sampled_ns - thread->swept_ns);
	if (sampled_ns != thread->swept_ns || !thread->timer_signal)
		thread->overdue_ns = 0;
	thread->swept_ns = sampled_ns;
}

/* Returns how many threads are left. */
static size_t sweep(struct sampler *sampler, uint64_t now_ns, bool *has_endings)
{
	struct thread_table *table = &sampler->threads;

	threads_lock(table);
	threads_for_each(thread) {
		if (relaxed_load(thread->sampled_ns) != thread->swept_ns)
			thread->sampled_at_ns = now_ns;
		subtract_samples(&sampler->tracking, thread);
		cpu_avoid_blocking(table, thread);
		*has_endings |= thread->life != THREAD_ALIVE;
		if (thread->life == THREAD_GONE && !perf_has_events(thread))
			threads_remove(table, thread);
		else if (thread->life != THREAD_ENDING)
			continue;
		else if (!tasks_exists(thread->tid))
			bury(table, thread);
		else if (thread->ended_at_ns + ENDING_WAIT_NS < now_ns)
			thread->life = THREAD_ALIVE;
	}

	size_t alive = table->alive;

	threads_unlock(table);
	return alive;
}

/* A thread that replaces another leaves the count as it was, but its time goes unsampled. */
static bool may_have_changed(struct tracking *tracking, size_t alive, uint64_t now_ns)
{
	uint64_t calm_ns = now_ns - tracking->found_at_ns;

	if (calm_ns < EAGER_NS ||
	    tracking->unsampled_ns - tracking->unsampled_at_listing_ns > (int64_t)SUSPICIOUS_NS)
		return true;
	/* Counting is a walk of a path in /proc. Only `wall` misses a thread that hardly runs. */
	if (!sampler_shared.wall_interval_ns &&
	    now_ns - tracking->counted_at_ns < MIN(calm_ns / BACK_OFF, SECOND))
		return false;
	tracking->counted_at_ns = now_ns;
	return tasks_count() != alive;
}

static void look_for_threads(struct sampler *sampler, uint64_t now_ns)
{
	struct tracking *tracking = &sampler->tracking;
	uint64_t cpu_before_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	tracking->found = false;
	list_threads(sampler);

	uint64_t cost_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before_ns;

	/* Its own cost is no reason to list again. */
	tracking->unsampled_at_listing_ns = tracking->unsampled_ns + (int64_t)cost_ns;
	threads_lock(&sampler->threads);
	/* In a host that announces its threads, what was found was most likely about to. */
	if (tracking->found && !tracking->announced)
		tracking->found_at_ns = now_ns;
	tracking->next_listing_ns =
		now_ns + cost_ns * (tracking->found_at_ns == now_ns ? LISTING_SHARE
								    : FRUITLESS_LISTING_SHARE);
	tracking->announced = false;
	threads_unlock(&sampler->threads);
}

uint64_t tracking_poll(struct sampler *sampler)
{
	struct tracking *tracking = &sampler->tracking;
	uint64_t now = clock_ns(CLOCK_MONOTONIC);
	bool has_endings = false;
	size_t alive = sweep(sampler, now, &has_endings);

	if (!sampler_is_on())
		return SECOND;
	if (now >= tracking->next_listing_ns && may_have_changed(tracking, alive, now))
		look_for_threads(sampler, now);

	uint64_t wait = MAX((now - tracking->found_at_ns) / BACK_OFF, SHORTEST_WAIT_NS);

	if (tracking->next_listing_ns > now)
		wait = MAX(wait, tracking->next_listing_ns - now);
	return MIN(wait, has_endings ? ENDING_WAIT_NS : LONGEST_WAIT_NS);
}

uint64_t tracking_take_unsampled_ns(struct sampler *sampler, uint64_t margin_ns)
{
	struct tracking *tracking = &sampler->tracking;
	int64_t left_ns = tracking->taken_ns + (int64_t)margin_ns;

	if (tracking->unsampled_ns <= left_ns)
		return 0;
	threads_lock(&sampler->threads);
	threads_for_each(thread) {
		subtract_samples(tracking, thread);
		left_ns += (int64_t)thread->overdue_ns;
	}
	threads_unlock(&sampler->threads);

	int64_t fresh_ns = MAX(tracking->unsampled_ns - left_ns, 0);

	tracking->taken_ns += fresh_ns;
	return (uint64_t)fresh_ns;
}

static uint64_t own_blocked_signals(void)
{
	uint64_t blocked = 0;

	syscall(SYS_rt_sigprocmask, SIG_BLOCK, NULL, &blocked, sizeof(blocked));
	return blocked;
}

/* An entry under the caller's tid that is not bound to it may be that of a thread which had the tid
 * before, so its timer is replaced. */
static struct thread *enrol_self(struct thread_table *table)
{
	struct thread *thread = threads_find(table, gettid());

	if (thread && thread->life != THREAD_GONE && thread_is_caller(thread))
		return thread;
	if (thread && thread->owner)
		bury(table, thread);
	if (thread && thread->life != THREAD_GONE)
		cpu_disarm(table, thread);
	else
		thread = threads_add(table, gettid());
	if (!thread)
		return NULL;
	handler_bind(thread);
	if (sampler_shared.cpu_interval_ns && !thread->ours)
		cpu_arm(table, thread,
			handler_signal_past(own_blocked_signals(), sampler_shared.signal));
	return thread;
}

void sampler_thread_started(const char *name, const void *routine)
{
	struct sampler *sampler = sampler_shared.sampler;

	if (!sampler)
		return;

	char *copy = name ? strdup(name) : NULL;

	threads_lock(&sampler->threads);
	sampler->tracking.announced = true;

	struct thread *self = enrol_self(&sampler->threads);

	if (self) {
		char *old = self->given_name;

		self->given_name = copy;
		self->life = THREAD_ALIVE;
		copy = old;
		if (!self->start_routine)
			self->start_routine = (uintptr_t)routine;
	}
	threads_unlock(&sampler->threads);
	free(copy);
}

/* The timer stays until the thread is gone: one that only leaves the JVM is still sampled. */
void sampler_thread_ending(void)
{
	struct sampler *sampler = sampler_shared.sampler;

	if (!sampler)
		return;
	threads_lock(&sampler->threads);

	struct thread *self = threads_find(&sampler->threads, gettid());

	if (self && self->life != THREAD_GONE && sampler_is_on()) {
		siblings_leave(self);
		self->life = THREAD_ENDING;
		self->ended_at_ns = clock_ns(CLOCK_MONOTONIC);
	} else if (self && self->life != THREAD_GONE) {
		bury(&sampler->threads, self);
		threads_remove(&sampler->threads, self);
	}
	threads_unlock(&sampler->threads);
}
