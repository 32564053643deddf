#include "sampler/cpu.h"

#include "base/hash.h"
#include "os/clock.h"
#include "os/tasks.h"
#include "sampler/handler.h"
#include "sampler/perf.h"
#include "sampler/threads.h"

#include <errno.h>
#include <signal.h>
#include <sys/resource.h>

/* How long a thread keeps its perf event without ticking, when they are scarce. */
#define IDLE_NS SECOND

static size_t timer_count;

/* A thread that lives for a third of an interval then ticks one time in three. */
static uint64_t random_first_period(const struct thread *thread)
{
	uint64_t random = hash_word(clock_ns(CLOCK_MONOTONIC), (uint64_t)thread->tid);

	return 1 + random % sampler_shared.cpu_interval_ns;
}

/* Each timer counts against the user's limit of queued signals. Half is left to the host. */
static bool timers_are_spent(void)
{
	struct rlimit limit;

	return getrlimit(RLIMIT_SIGPENDING, &limit) == 0 && timer_count >= limit.rlim_cur / 2;
}

static int start_timer(struct thread *thread, int signal)
{
	uint64_t first_ns = random_first_period(thread);
	clockid_t clock = threads_cpu_clock(thread);
	struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID,
				  .sigev_signo = signal,
				  .sigev_value.sival_ptr = thread,
				  ._sigev_un._tid = thread->tid };

	if (timers_are_spent())
		return -EAGAIN;
	if (timer_create(clock, &event, &thread->timer) != 0)
		return -errno;

	struct itimerspec period = { .it_value = clock_timespec(first_ns),
				     .it_interval =
					     clock_timespec(sampler_shared.cpu_interval_ns) };

	relaxed_store(thread->origin_ns, clock_ns(clock) + first_ns);
	relaxed_store(thread->elapsed, 0);
	relaxed_store(thread->counted, 0);
	if (timer_settime(thread->timer, 0, &period, NULL) != 0) {
		int err = -errno;

		timer_delete(thread->timer);
		return err;
	}
	thread->has_timer = true;
	thread->timer_signal = signal;
	timer_count++;
	return 0;
}

int cpu_arm(struct thread *thread)
{
	return start_timer(thread, sampler_shared.signal);
}

static uint64_t overdue_ns(const struct thread *thread)
{
	uint64_t now_ns = clock_ns(threads_cpu_clock(thread));
	uint64_t due_ns = relaxed_load(thread->origin_ns) +
			  relaxed_load(thread->elapsed) * sampler_shared.cpu_interval_ns;

	return now_ns > due_ns + JIFFY_NS ? now_ns - due_ns : 0;
}

uint64_t cpu_chase(struct thread *thread)
{
	uint64_t overdue = thread->ours ? 0 : overdue_ns(thread);
	int signal = thread->timer_signal;
	struct task_status status;

	if (overdue == 0 || !tasks_read_status(thread->tid, &status) ||
	    !tasks_blocks(&status, signal))
		return overdue;
	if (threads_is_ours(thread))
		return 0;
	/* Thread pools often block every signal, so as to leave them all to one thread. */
	if (!tasks_blocks(&status, LIBC_UNBLOCKABLE_SIGNAL) && handler_install_unblockable())
		signal = LIBC_UNBLOCKABLE_SIGNAL;
	/* A fresh timer, or the time would go to whichever code unblocks the signal. */
	cpu_disarm(thread);
	start_timer(thread, signal);
	return 0;
}

void cpu_arm_self(void)
{
	if (cpu_arm(sampler_self) != 0)
		return;
	sampler_self->active_at_ns = clock_ns(CLOCK_MONOTONIC);
	perf_open(sampler_self, random_first_period(sampler_self));
}

void cpu_disarm(struct thread *thread)
{
	perf_close(thread);
	perf_close_kernel_ring(thread);
	if (thread->has_timer) {
		timer_delete(thread->timer);
		thread->has_timer = false;
		timer_count--;
	}
}

static bool take_flag(_Atomic bool *flag)
{
	bool set = relaxed_load(*flag);

	if (set)
		relaxed_store(*flag, false);
	return set;
}

/* Waiting for a tick spares the threads that are idle or block the signal, such as our own. */
void cpu_tend(struct thread *thread, uint64_t now_ns)
{
	if (!thread->has_timer || thread->timer_signal == LIBC_UNBLOCKABLE_SIGNAL)
		return;
	if (take_flag(&thread->ticked)) {
		thread->active_at_ns = now_ns;
		perf_check(thread);
		if (!thread->perf.held)
			perf_open(thread, random_first_period(thread));
		if (take_flag(&thread->ticked_in_kernel))
			perf_open_kernel_ring(thread);
	} else if (thread->active_at_ns + IDLE_NS < now_ns) {
		perf_give_up_if_scarce(thread);
	}
}

void cpu_forked(void)
{
	timer_count = 0;
}
