#include "sampler/cpu.h"

#include "base/hash.h"
#include "os/clock.h"
#include "os/tasks.h"
#include "os/thread.h"
#include "sampler/handler.h"
#include "sampler/threads.h"

#include <errno.h>
#include <signal.h>
#include <sys/resource.h>

/* The kernel looks at a timer only at its own ticks, so at a shorter interval a thread that is seen
 * at all stands for those that ended between two of them. */
void cpu_set_interval(uint64_t interval_ns)
{
	sampler_shared.first_intervals =
		interval_ns ? (uint32_t)(clock_tick_ns() / interval_ns) : 0;
	sampler_shared.cpu_interval_ns = interval_ns;
}

/* A thread that lives for a third of an interval then ticks one time in three. The wait for the
 * kernel's next tick is random already, so this is in whole ticks. */
static uint64_t random_first_period(const struct thread *thread)
{
	uint64_t random = hash_word(clock_ns(CLOCK_MONOTONIC), (uint64_t)thread->tid);
	uint64_t period_ns = random % sampler_shared.cpu_interval_ns;

	return 1 + period_ns - period_ns % (clock_tick_ns() ?: 1);
}

/* Each timer counts against the user's limit of queued signals. Half is left to the host. */
static bool timers_are_spent(const struct thread_table *table)
{
	struct rlimit limit;

	return getrlimit(RLIMIT_SIGPENDING, &limit) == 0 && table->timers >= limit.rlim_cur / 2;
}

static int start_timer(struct thread_table *table, struct thread *thread, int signal)
{
	uint64_t first_ns = random_first_period(thread);
	clockid_t clock = clock_of_thread(thread->tid);
	struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID,
				  .sigev_signo = signal,
				  .sigev_value.sival_ptr = thread,
				  ._sigev_un._tid = thread->tid };

	if (timers_are_spent(table))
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
	thread->timer_signal = signal;
	table->timers++;
	return 0;
}

int cpu_arm(struct thread_table *table, struct thread *thread)
{
	return start_timer(table, thread, sampler_shared.signal);
}

void cpu_disarm(struct thread_table *table, struct thread *thread)
{
	if (!thread->timer_signal)
		return;
	timer_delete(thread->timer);
	thread->timer_signal = 0;
	table->timers--;
}

static uint64_t overdue_ns(const struct thread *thread)
{
	uint64_t now_ns = clock_ns(clock_of_thread(thread->tid));
	uint64_t due_ns = relaxed_load(thread->origin_ns) +
			  relaxed_load(thread->elapsed) * sampler_shared.cpu_interval_ns;

	return now_ns > due_ns + JIFFY_NS ? now_ns - due_ns : 0;
}

uint64_t cpu_chase(struct thread_table *table, struct thread *thread)
{
	uint64_t overdue = overdue_ns(thread);
	int signal = thread->timer_signal;
	struct task_status status;

	if (overdue == 0)
		return 0;
	threads_unlock(table);

	bool is_blocked = tasks_read_status(thread->tid, &status) && tasks_blocks(&status, signal);

	threads_lock(table);
	if (!is_blocked || !thread->timer_signal)
		return overdue;
	/* The time would otherwise go to whichever code unblocks the signal. */
	cpu_disarm(table, thread);
	thread->ours = thread_is_ours(thread->tid);
	if (thread->ours)
		return 0;
	/* Thread pools often block every signal, so as to leave them all to one thread. */
	if (!tasks_blocks(&status, LIBC_UNBLOCKABLE_SIGNAL) && handler_install_unblockable())
		signal = LIBC_UNBLOCKABLE_SIGNAL;
	start_timer(table, thread, signal);
	return 0;
}
