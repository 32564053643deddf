#include "sampler/wall.h"

#include "base/hash.h"
#include "os/clock.h"
#include "os/tasks.h"
#include "os/thread.h"
#include "sampler/handler.h"
#include "sampler/record.h"
#include "sampler/threads.h"

#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A signal that is unanswered for this long is taken to be blocked. */
#define PATIENCE_NS (250 * MILLISECOND)
/* The work allowed in an interval is counted in readings of a thread's clock. */
#define NS_PER_READING (50 * MICROSECOND)

enum {
	READINGS_PER_SIGNAL = 10,
	READINGS_PER_FIRST_SIGNAL = 2,
	MIN_READINGS = 4 * READINGS_PER_SIGNAL,
	MAX_READINGS = 256 * READINGS_PER_SIGNAL,
};

static void record_without_stack(const struct thread *thread, uint32_t intervals)
{
	struct sample_header header = { .tid = (uint32_t)thread->tid,
					.event = EVENT_WALL,
					.state = thread->wall.resting,
					.serial = relaxed_load(thread->wall.serial),
					.count = intervals,
					.amount = intervals * sampler_shared.wall_interval_ns };
	struct record record;

	if (header.amount > 0 && record_begin(&record, &header, NULL))
		record_commit(&record);
}

/* Dressed as a timer's signal, the only kind that execve discards. */
static void send_signal(struct thread *thread)
{
	siginfo_t info = { .si_signo = sampler_shared.signal, .si_code = SI_TIMER };

	info.si_timerid = WALL_TIMER_ID;
	info.si_ptr = thread;
	syscall(SYS_rt_tgsigqueueinfo, getpid(), thread->tid, info.si_signo, &info);
}

/* A running thread blocks signals for moments, as our own handler does. */
static bool may_block_for_long(const struct thread *thread)
{
	return !relaxed_load(thread->owner) || thread->wall.resting == SAMPLE_STATE_UNREACHABLE ||
	       relaxed_load(thread->wall_owed) * sampler_shared.wall_interval_ns > PATIENCE_NS;
}

static enum sample_state read_rest(pid_t tid, uint32_t asleep_at, bool doubted)
{
	int signal = sampler_shared.signal;
	struct task_status status;

	if (!tasks_read_status(tid, &status))
		return SAMPLE_STATE_NONE;
	/* The handler itself moves the thread's clock, so what tells is its count of sleeps. */
	if (asleep_at && status.asleep && (uint32_t)status.sleeps == asleep_at)
		return SAMPLE_STATE_STILL_SLEEPING;
	if (tasks_blocks(&status, signal) && (status.asleep || doubted))
		return SAMPLE_STATE_UNREACHABLE;
	if (status.asleep && tasks_waits_for(tid, signal))
		return SAMPLE_STATE_UNREACHABLE;
	return SAMPLE_STATE_NONE;
}

/* Sets what a thread that has run is doing now, if that can be told without a signal. It may let go
 * of the lock. False if the slot or the interval has changed meanwhile. */
static bool find_rest(struct thread_table *table, struct thread *thread, uint64_t cpu_ns)
{
	/* Pairs with take_sample's release. */
	uint32_t asleep_at =
		atomic_exchange_explicit(&thread->wall.asleep_at, 0, memory_order_acquire);
	uint64_t interval_ns = sampler_shared.wall_interval_ns;
	pid_t tid = thread->tid;
	bool on_cpu = clock_ns(clock_of_thread(tid)) != cpu_ns,
	     doubted = may_block_for_long(thread);
	enum sample_state rest = SAMPLE_STATE_NONE;

	if (!on_cpu || doubted) {
		threads_unlock(table);
		rest = read_rest(tid, asleep_at, doubted);
		threads_lock(table);
	}
	if (thread->tid != tid || interval_ns != sampler_shared.wall_interval_ns)
		return false;
	thread->wall.resting = rest;
	/* One that was listed as it started may not have been known for ours. */
	thread->ours = rest == SAMPLE_STATE_UNREACHABLE && thread_is_ours(tid);
	return !thread->ours;
}

/* A first visit stands for a whole turn, like its neighbour's: that makes up for the threads that
 * start and end between two visits. */
static uint32_t intervals_since_visit(struct wall *wall, struct thread *thread, uint64_t round)
{
	if (thread->wall.round)
		wall->neighbour_round = thread->wall.round;
	thread->wall.round = round;
	return (uint32_t)(round - MIN(wall->neighbour_round, round));
}

/* Returns what the visit cost, in readings. */
static unsigned visit(struct sampler *sampler, struct thread *thread, uint64_t round)
{
	uint32_t intervals = intervals_since_visit(&sampler->wall, thread, round);
	uint64_t cpu_ns = thread->ours ? 0 : clock_ns(clock_of_thread(thread->tid));
	bool has_run = cpu_ns != thread->wall.cpu_ns;
	/* Every thread costs two slow visits once. Hurrying those completes a profile sooner. */
	unsigned cost = has_run ? READINGS_PER_SIGNAL : 1;

	if (has_run && relaxed_load(thread->wall.serial) <= 1)
		cost = READINGS_PER_FIRST_SIGNAL;
	if (cpu_ns == 0 || intervals == 0)
		return 1;
	if (has_run && !find_rest(&sampler->threads, thread, cpu_ns))
		return cost;
	thread->wall.cpu_ns = cpu_ns;
	if (thread->wall.resting != SAMPLE_STATE_NONE)
		record_without_stack(thread, intervals + atomic_exchange(&thread->wall_owed, 0));
	/* One that waits for a CPU still has its signal pending. */
	else if (atomic_fetch_add(&thread->wall_owed, intervals) == 0 || has_run)
		send_signal(thread);
	return cost;
}

static unsigned visit_next(struct sampler *sampler, uint64_t round)
{
	sampler->wall.next_slot = (sampler->wall.next_slot + 1) % sampler_shared.slots;

	struct thread *thread = &sampler_shared.threads[sampler->wall.next_slot];

	if (thread->life != THREAD_ALIVE && thread->life != THREAD_ENDING)
		return 0;
	return visit(sampler, thread, round);
}

static void visit_some(struct sampler *sampler, uint64_t interval_ns)
{
	uint64_t round = clock_ns(CLOCK_MONOTONIC) / interval_ns;
	uint64_t allowed = MIN(MAX(interval_ns / NS_PER_READING, MIN_READINGS), MAX_READINGS);
	bool more = true;

	for (size_t seen = 0, spent = 0; more && spent < allowed; seen++) {
		threads_lock(&sampler->threads);
		more = seen < sampler_shared.slots &&
		       interval_ns == sampler_shared.wall_interval_ns;
		if (more)
			spent += visit_next(sampler, round);
		threads_unlock(&sampler->threads);
	}
}

/* A random moment of the next interval, so as not to fall in step with the host's own periods. */
static uint64_t next_visit(uint64_t interval_ns)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC);

	return (now / interval_ns + 1) * interval_ns + hash_word(0, now) % interval_ns;
}

static void *run(void *argument)
{
	struct sampler *sampler = argument;

	thread_set_background();
	for (;;) {
		uint64_t interval_ns = sampler_shared.wall_interval_ns;

		if (thread_wait_for_flag(&sampler->wall.is_stopping,
					 next_visit(interval_ns ?: MILLISECOND)))
			return NULL;
		if (interval_ns)
			visit_some(sampler, interval_ns);
	}
}

int wall_start(struct sampler *sampler)
{
	struct wall *wall = &sampler->wall;

	if (wall->is_started)
		return 0;
	wall->is_stopping = false;

	int err = thread_start(&wall->thread, "sigwalk-wall", run, sampler);

	wall->is_started = err == 0;
	return err;
}

void wall_stop(struct sampler *sampler)
{
	struct wall *wall = &sampler->wall;

	if (!wall->is_started)
		return;
	thread_set_flag(&wall->is_stopping);
	pthread_join(wall->thread, NULL);
	wall->is_started = false;
}

void wall_set_interval(struct sampler *sampler, uint64_t interval_ns)
{
	uint64_t round = interval_ns ? clock_ns(CLOCK_MONOTONIC) / interval_ns : 0;

	threads_lock(&sampler->threads);
	sampler_shared.wall_interval_ns = interval_ns;
	sampler->wall.neighbour_round = round;
	threads_for_each(thread) {
		thread->wall_owed = thread->wall.asleep_at = 0;
		thread->wall.round = round;
		thread->wall.cpu_ns = 0;
		thread->wall.resting = SAMPLE_STATE_NONE;
	}
	threads_unlock(&sampler->threads);
}
