#include "sampler/wall.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/thread.h"
#include "sampler/handler.h"
#include "sampler/record.h"
#include "sampler/tasks.h"
#include "sampler/threads.h"

#include <semaphore.h>
#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A signal that is unanswered for this long is taken to be blocked. */
#define PATIENCE_NS (250 * MILLISECOND)
/* The work allowed in an interval is counted in readings of a thread's clock. */
#define NS_PER_READING (50 * MICROSECOND)

enum {
	READINGS_PER_SIGNAL = 8,
	MIN_READINGS = 8 * READINGS_PER_SIGNAL,
	MAX_READINGS = 256 * READINGS_PER_SIGNAL,
};

static struct {
	bool started;
	pthread_t thread;
	sem_t stop;
	size_t next_slot;
} wall;

static void record_without_stack(const struct thread *thread, enum sample_state state,
				 uint32_t intervals)
{
	struct sample_header header = { .tid = (uint32_t)thread->tid,
					.event = EVENT_WALL,
					.state = state,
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

/* The handler itself moves the thread's clock, so this counts its sleeps instead. */
static bool is_back_asleep(struct thread *thread)
{
	/* Pairs with take_sample's release. */
	uint32_t asleep_at =
		atomic_exchange_explicit(&thread->wall.asleep_at, 0, memory_order_acquire);
	struct task_status status;

	return asleep_at && tasks_read_status(thread->tid, &status) && status.asleep &&
	       (uint32_t)status.sleeps == asleep_at;
}

/* Signalled, such a thread would never answer, or would read our signal as the host's. */
static bool is_deaf(const struct thread *thread)
{
	struct task_status status;

	return tasks_read_status(thread->tid, &status) &&
	       (status.blocked_signals >> (sampler_shared.signal - 1) & 1 ||
		(status.asleep && tasks_waits_for_signals(thread->tid)));
}

static bool is_ours(struct thread *thread)
{
	const char *name = threads_name(thread);

	return name && strncmp(name, "sigwalk", strlen("sigwalk")) == 0;
}

/* What a thread that has run is doing now, if that can be told without a signal. */
static enum sample_state find_rest(struct thread *thread)
{
	uint64_t owed_ns = relaxed_load(thread->wall_owed) * sampler_shared.wall_interval_ns;
	bool doubted = !relaxed_load(thread->heard) || owed_ns > PATIENCE_NS ||
		       thread->wall.resting == SAMPLE_STATE_UNREACHABLE;

	if (doubted && is_deaf(thread))
		return SAMPLE_STATE_UNREACHABLE;
	return owed_ns == 0 && is_back_asleep(thread) ? SAMPLE_STATE_STILL_SLEEPING
						      : SAMPLE_STATE_NONE;
}

/* Returns what the visit cost, in readings. */
static unsigned visit(struct thread *thread, uint64_t round, uint64_t interval_ns)
{
	uint64_t since =
		thread->wall.round ? thread->wall.round : thread->added_at_ns / interval_ns;
	uint64_t cpu_ns = clock_ns(threads_cpu_clock(thread));
	bool has_run = cpu_ns != thread->wall.cpu_ns;

	if (cpu_ns == 0 || round <= since || thread->wall.ours)
		return 1;
	if (has_run) {
		thread->wall.resting = find_rest(thread);
		thread->wall.ours =
			thread->wall.resting == SAMPLE_STATE_UNREACHABLE && is_ours(thread);
	}
	thread->wall.round = round;
	thread->wall.cpu_ns = cpu_ns;

	/* A thread that waits for a CPU has a signal pending, and its stack stands for all this. */
	uint32_t intervals = (uint32_t)(round - since);

	if (thread->wall.resting == SAMPLE_STATE_NONE) {
		if (atomic_fetch_add(&thread->wall_owed, intervals) == 0 || has_run)
			send_signal(thread);
	} else if (!thread->wall.ours) {
		record_without_stack(thread, thread->wall.resting,
				     intervals + atomic_exchange(&thread->wall_owed, 0));
	}
	return has_run ? READINGS_PER_SIGNAL : 1;
}

static void visit_some(uint64_t interval_ns)
{
	uint64_t round = clock_ns(CLOCK_MONOTONIC) / interval_ns;
	uint64_t allowed = MIN(MAX(interval_ns / NS_PER_READING, MIN_READINGS), MAX_READINGS);

	for (size_t seen = 0, spent = 0; spent < allowed; seen++) {
		threads_lock();

		bool done =
			seen >= threads_slots() || interval_ns != sampler_shared.wall_interval_ns;

		if (!done) {
			wall.next_slot = (wall.next_slot + 1) % threads_slots();

			struct thread *thread = &sampler_shared.threads[wall.next_slot];

			if (thread->life == THREAD_ALIVE || thread->life == THREAD_ENDING)
				spent += visit(thread, round, interval_ns);
		}
		threads_unlock();
		if (done)
			return;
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
	threads_for_each(thread) {
		thread->wall_owed = thread->wall.asleep_at = 0;
		thread->wall.round = interval_ns ? clock_ns(CLOCK_MONOTONIC) / interval_ns : 0;
		thread->wall.cpu_ns = 0;
		thread->wall.resting = SAMPLE_STATE_NONE;
	}
	threads_unlock();
}

void wall_forked(void)
{
	wall.started = false;
}
