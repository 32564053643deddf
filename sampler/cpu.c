#include "sampler/cpu.h"

#include "platform/base/hash.h"
#include "platform/os/cpu_timer.h"
#include "platform/os/tasks.h"
#include "platform/os/thread.h"
#include "sampler/handler.h"
#include "sampler/siblings.h"
#include "sampler/threads.h"

#include <errno.h>
#include <signal.h>
#include <sys/param.h>

void cpu_set_interval(uint64_t interval_ns)
{
	sampler_shared.tick_ns = (uint32_t)clock_tick_ns();
	sampler_shared.cpu_interval_ns = interval_ns;
	siblings_forget();
}

int cpu_arm(struct thread_table *table, struct thread *thread, int signal)
{
	int timer = threads_create_timer(table, thread, signal, thread);

	if (timer < 0)
		return timer;

	/* A thread that lives for a third of an interval then gets a sample one time in three. */
	uint64_t random = hash_word(clock_ns(CLOCK_MONOTONIC), (uint64_t)thread->tid);
	uint64_t period_ns = cpu_period_ns(sampler_shared.cpu_interval_ns);
	uint64_t first_ns = 1 + random % period_ns;

	thread->timer = timer;
	thread->timer_signal = signal;
	thread->origin_ns = clock_ns(clock_of_ticks(thread->tid)) + first_ns;
	thread->armed_at_ns = clock_ns(clock_of_thread(thread->tid));
	thread->exact_origin_ns = thread->armed_at_ns + first_ns;
	thread->fired = thread->compared_at = thread->counted = thread->written_off = 0;
	thread->made_up_ns = thread->forgiven_ns = thread->gap_ns = thread->inherited = 0;
	thread->watchful_ticks = WATCHFUL_TICKS;
	thread->is_tick_locked = false;
	thread->blocking = BLOCKING_UNSEEN;
	if (cpu_timer_set(timer, 0, first_ns, period_ns))
		return 0;

	int err = -errno;

	cpu_disarm(table, thread);
	return err;
}

void cpu_disarm(struct thread_table *table, struct thread *thread)
{
	if (thread->timer_signal)
		threads_delete_timer(table, thread->timer);
	thread->timer_signal = 0;
}

void cpu_avoid_blocking(struct thread_table *table, struct thread *thread)
{
	if (relaxed_load(thread->blocking) != BLOCKING_SEEN)
		return;
	if (thread->timer_signal && handler_install_unblockable(sampler_shared.signal)) {
		cpu_disarm(table, thread);
		cpu_arm(table, thread, LIBC_UNBLOCKABLE_SIGNAL);
	}
	thread->blocking = BLOCKING_DEALT_WITH;
}

static uint64_t overdue_ns(const struct thread *thread)
{
	uint64_t now_ns = clock_ns(clock_of_ticks(thread->tid));
	uint64_t settled = MAX(relaxed_load(thread->fired), relaxed_load(thread->written_off));
	uint64_t due_ns = relaxed_load(thread->origin_ns) +
			  settled * cpu_period_ns(sampler_shared.cpu_interval_ns);

	return now_ns > due_ns + JIFFY_NS ? now_ns - due_ns : 0;
}

uint64_t cpu_chase(struct thread_table *table, struct thread *thread)
{
	uint64_t overdue = overdue_ns(thread);
	int signal = thread->timer_signal;
	struct task_status status;

	if (overdue == 0)
		return 0;
	/* The C library puts its own handler there at a process's first pthread_create. */
	if (signal == LIBC_UNBLOCKABLE_SIGNAL)
		handler_install_unblockable(sampler_shared.signal);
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
	cpu_arm(table, thread, handler_signal_past(status.blocked_signals, signal));
	return 0;
}

void cpu_write_off(struct thread *thread)
{
	uint64_t now_ns = clock_ns(clock_of_ticks(thread->tid)), origin_ns = thread->origin_ns;

	if (thread->timer_signal && now_ns > origin_ns)
		thread->written_off =
			(now_ns - origin_ns) / cpu_period_ns(sampler_shared.cpu_interval_ns);
	thread->overdue_ns = 0;
}
