#include "sampler/wall.h"

#include "base/hash.h"
#include "os/clock.h"
#include "os/tasks.h"
#include "os/thread.h"
#include "sampler/handler.h"
#include "sampler/record.h"
#include "sampler/threads.h"

#include <semaphore.h>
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

static struct {
	bool started;
	pthread_t thread;
	sem_t stop;
	size_t next_slot;
	uint64_t neighbour_round; /* when the thread before next_slot had its previous visit */
} wall;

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
	return !relaxed_load(thread->heard) || thread->wall.resting == SAMPLE_STATE_UNREACHABLE ||
	       relaxed_load(thread->wall_owed) * sampler_shared.wall_interval_ns > PATIENCE_NS;
}

/* What a thread that has run is doing now, if that can be told without a signal. */
static enum sample_state find_rest(struct thread *thread, uint64_t cpu_ns)
{
	/* Pairs with take_sample's release. */
	uint32_t asleep_at =
		atomic_exchange_explicit(&thread->wall.asleep_at, 0, memory_order_acquire);
	bool on_cpu = clock_ns(threads_cpu_clock(thread)) != cpu_ns;
	bool doubted = may_block_for_long(thread);
	int signal = sampler_shared.signal;
	struct task_status status;

	if ((on_cpu && !doubted) || !tasks_read_status(thread->tid, &status))
		return SAMPLE_STATE_NONE;
	/* The handler itself moves the thread's clock, so what tells is its count of sleeps. */
	if (asleep_at && status.asleep && (uint32_t)status.sleeps == asleep_at)
		return SAMPLE_STATE_STILL_SLEEPING;
	if (tasks_blocks(&status, signal) && (status.asleep || doubted))
		return SAMPLE_STATE_UNREACHABLE;
	if (status.asleep && tasks_waits_for(thread->tid, signal))
		return SAMPLE_STATE_UNREACHABLE;
	return SAMPLE_STATE_NONE;
}

/* A first visit stands for a whole turn, like its neighbour's: that makes up for the threads that
 * start and end between two visits. */
static uint32_t intervals_since_visit(struct thread *thread, uint64_t round)
{
	if (thread->wall.round)
		wall.neighbour_round = thread->wall.round;
	thread->wall.round = round;
	return (uint32_t)(round - MIN(wall.neighbour_round, round));
}

/* Returns what the visit cost, in readings. */
static unsigned visit(struct thread *thread, uint64_t round)
{
	uint32_t intervals = intervals_since_visit(thread, round);
	uint64_t cpu_ns = thread->ours ? 0 : clock_ns(threads_cpu_clock(thread));
	bool has_run = cpu_ns != thread->wall.cpu_ns;
	/* Every thread costs two slow visits once. Hurrying those completes a profile sooner. */
	unsigned cost = has_run ? READINGS_PER_SIGNAL : 1;

	if (has_run && relaxed_load(thread->wall.serial) <= 1)
		cost = READINGS_PER_FIRST_SIGNAL;
	if (cpu_ns == 0 || intervals == 0)
		return 1;
	if (has_run)
		thread->wall.resting = find_rest(thread, cpu_ns);
	thread->wall.cpu_ns = cpu_ns;
	if (thread->wall.resting == SAMPLE_STATE_NONE) {
		/* One that waits for a CPU still has its signal pending. */
		if (atomic_fetch_add(&thread->wall_owed, intervals) == 0 || has_run)
			send_signal(thread);
	} else if (!has_run || thread->wall.resting != SAMPLE_STATE_UNREACHABLE ||
		   !threads_is_ours(thread)) {
		record_without_stack(thread, intervals + atomic_exchange(&thread->wall_owed, 0));
	}
	return cost;
}

static unsigned visit_next(uint64_t round)
{
	wall.next_slot = (wall.next_slot + 1) % threads_slots();

	struct thread *thread = &sampler_shared.threads[wall.next_slot];

	if (thread->life != THREAD_ALIVE && thread->life != THREAD_ENDING)
		return 0;
	return visit(thread, round);
}

static void visit_some(uint64_t interval_ns)
{
	uint64_t round = clock_ns(CLOCK_MONOTONIC) / interval_ns;
	uint64_t allowed = MIN(MAX(interval_ns / NS_PER_READING, MIN_READINGS), MAX_READINGS);
	bool more = true;

	for (size_t seen = 0, spent = 0; more && spent < allowed; seen++) {
		threads_lock();
		more = seen < threads_slots() && interval_ns == sampler_shared.wall_interval_ns;
		if (more)
			spent += visit_next(round);
		threads_unlock();
	}
}

/* A random moment of the next interval, so as not to fall in step with the host's own periods. */
static struct timespec next_visit(uint64_t interval_ns)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC);

	return clock_timespec((now / interval_ns + 1) * interval_ns +
			      hash_word(0, now) % interval_ns);
}

static void *run(void *unused)
{
	for (;;) {
		uint64_t interval_ns = sampler_shared.wall_interval_ns;
		struct timespec deadline = next_visit(interval_ns ? interval_ns : MILLISECOND);

		if (sem_clockwait(&wall.stop, CLOCK_MONOTONIC, &deadline) == 0)
			return unused;
		if (interval_ns)
			visit_some(interval_ns);
	}
}

int wall_start(void)
{
	if (wall.started)
		return 0;
	sem_init(&wall.stop, 0, 0);

	int err = thread_start(&wall.thread, "sigwalk-wall", run, NULL);

	wall.started = err == 0;
	return err;
}

void wall_stop(void)
{
	if (!wall.started)
		return;
	sem_post(&wall.stop);
	pthread_join(wall.thread, NULL);
	wall.started = false;
}

void wall_set_interval(uint64_t interval_ns)
{
	threads_lock();
	sampler_shared.wall_interval_ns = interval_ns;
	wall.neighbour_round = interval_ns ? clock_ns(CLOCK_MONOTONIC) / interval_ns : 0;
	threads_for_each(thread) {
		thread->wall_owed = thread->wall.asleep_at = 0;
		thread->wall.round = wall.neighbour_round;
		thread->wall.cpu_ns = 0;
		thread->wall.resting = SAMPLE_STATE_NONE;
	}
	threads_unlock();
}

void wall_forked(void)
{
	wall.started = false;
}
