#include "sampler/cpu.h"

#include "platform/arch/arch.h"
#include "platform/arch/hot.h"
#include "platform/base/hash.h"
#include "platform/os/cpu_timer.h"
#include "sampler/kernel.h"
#include "sampler/record.h"
#include "sampler/siblings.h"

#include <sys/param.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The exact clock is a system call, so it is read after this much CPU time. */
#define COMPARE_EVERY_NS (80 * MILLISECOND)
/* A small difference is made up over about this much CPU time. */
#define MAKE_UP_OVER_NS SECOND
/* Chance takes the clocks further apart than this, and than 3 sigma, only rarely. */
#define LEAST_TOLERANCE_NS (4 * JIFFY_NS)
#define MOST_TOLERANCE_NS (150 * MILLISECOND)
/* More than this is too old to go to one stack, and stays unsampled. */
#define MOST_AT_ONCE_NS ((int64_t)(100 * MILLISECOND))
/* A thread that ends sooner is spared a perf event. */
#define PERF_AFTER_NS (3 * JIFFY_NS)

enum {
	/* Kernel time waits for this many timer ticks' worth, then is left unsampled. */
	MAX_DEBT_TICKS = 4,
	LONG_BURST_TICKS = 5,
	TOLERANCE_SHARE = 8, /* of the thread's CPU time */
};

EVERY_SAMPLE static void take_sample(struct thread *thread, uint64_t intervals,
				     uint64_t interval_ns, const struct tick *tick, bool in_kernel)
{
	struct sample_header header = { .tid = (uint32_t)relaxed_load(thread->tid),
					.event = EVENT_CPU,
					.count = (uint32_t)intervals,
					.amount = intervals * interval_ns };
	struct record record;

	relaxed_store(thread->counted, relaxed_load(thread->counted) + intervals);
	relaxed_store(thread->sampled_ns, relaxed_load(thread->sampled_ns) + header.amount);
	if (!record_begin_interrupted(&record, &header, tick))
		return;
	if (relaxed_load(thread->is_tick_locked))
		trace_put(&record.trace, TRACE_MARK, MARK_TICK_LOCKED);
	if (in_kernel && !tick->was_blocked)
		kernel_put_frames(thread, tick->context, &record.trace);
	record_walk(&record, tick->context);
	record_commit(&record);
}

/* A thread that seldom sleeps has no bursts to favour. If its clocks differ, the scheduler has only
 * shared the CPU in step with the ticks, and any of its stacks is as good as another. */
static int64_t owed_by_preemption(struct thread *thread, int64_t gap_ns, uint64_t ticked_ns,
				  uint32_t sleeps)
{
	uint64_t tick_ns = relaxed_load(sampler_shared.tick_ns);
	int64_t fresh_ns = gap_ns - thread->gap_ns;
	uint64_t run_ns = ticked_ns + (uint64_t)MAX(fresh_ns, 0);
	bool is_owed = (uint32_t)(sleeps - thread->sleeps) * LONG_BURST_TICKS * tick_ns <= run_ns &&
		       fresh_ns != cpu_within(fresh_ns, tick_ns);

	thread->gap_ns = gap_ns;
	thread->sleeps = sleeps;
	return is_owed ? fresh_ns : 0;
}

__attribute__((noinline)) static void compare_clocks(struct thread *thread, uint64_t fired,
						     uint64_t interval_ns)
{
	struct rusage usage;

	if (syscall(SYS_getrusage, RUSAGE_THREAD, &usage) != 0)
		return;

	uint64_t now_ns = clock_timeval_ns(usage.ru_utime) + clock_timeval_ns(usage.ru_stime);
	uint64_t ticked_ns = (fired - 1) * cpu_period_ns(interval_ns),
		 since_ns = (fired - thread->compared_at) * cpu_period_ns(interval_ns);
	int64_t gap_ns = (int64_t)(now_ns - thread->exact_origin_ns - ticked_ns);
	int64_t preempted_ns =
		owed_by_preemption(thread, gap_ns, since_ns, (uint32_t)usage.ru_nvcsw);
	int64_t owed_ns = gap_ns - thread->made_up_ns + thread->inherited * (int64_t)interval_ns -
			  thread->forgiven_ns - preempted_ns;
	int64_t small_ns = cpu_within(
		owed_ns, interval_ns + MIN(LEAST_TOLERANCE_NS + ticked_ns / TOLERANCE_SHARE,
					   MOST_TOLERANCE_NS));
	int64_t at_once_ns = preempted_ns + owed_ns - small_ns;

	thread->is_tick_locked = owed_ns != small_ns && !thread->perf_on;
	thread->compared_at = fired;
	if (at_once_ns)
		thread->watchful_ticks = WATCHFUL_TICKS;
	/* A perf event counts exactly, so the timer must too. */
	if (!thread->perf_on)
		small_ns = small_ns / 1024 *
			   (int64_t)(MIN(since_ns, MAKE_UP_OVER_NS) * 1024 / MAKE_UP_OVER_NS);
	thread->made_up_ns += MIN(at_once_ns, MOST_AT_ONCE_NS) + small_ns;
	thread->forgiven_ns += MAX(at_once_ns - MOST_AT_ONCE_NS, 0);
}

EVERY_SAMPLE static bool is_time_to_compare(struct thread *thread, uint64_t fired,
					    uint64_t interval_ns)
{
	uint8_t watchful_ticks = relaxed_load(thread->watchful_ticks);

	if (watchful_ticks)
		relaxed_store(thread->watchful_ticks, watchful_ticks - 1);
	return watchful_ticks ||
	       (fired - relaxed_load(thread->compared_at)) * interval_ns >= COMPARE_EVERY_NS;
}

/* The intervals that so many of the timer's periods make. */
EVERY_SAMPLE static uint64_t intervals_in(const struct thread *thread, uint64_t periods)
{
	uint64_t cycles = periods / PERIODS_IN_CYCLE;
	uint64_t skipped =
		hash_word(cycles, (uint64_t)relaxed_load(thread->tid)) % PERIODS_IN_CYCLE;

	return periods - cycles - (periods % PERIODS_IN_CYCLE > skipped);
}

/* The intervals that the thread's samples should add up to. */
EVERY_SAMPLE static int64_t intervals_due(const struct thread *thread, uint64_t interval_ns)
{
	return (int64_t)intervals_in(thread, relaxed_load(thread->fired)) +
	       relaxed_load(thread->made_up_ns) / (int64_t)interval_ns;
}

__attribute__((noinline)) static void inherit(struct thread *thread, uint64_t interval_ns)
{
	struct inheritance share = siblings_inherit(thread, intervals_due(thread, interval_ns));

	thread->inherited = share.intervals;
	thread->made_up_ns += share.intervals * (int64_t)interval_ns;
	if (share.is_tick_locked)
		thread->is_tick_locked = true;
}

EVERY_SAMPLE void cpu_on_timer(struct thread *thread, const siginfo_t *info,
			       const struct tick *tick)
{
	uint64_t interval_ns = relaxed_load(sampler_shared.cpu_interval_ns);
	uint64_t before = relaxed_load(thread->fired),
		 fired = before + 1 + (uint64_t)info->si_overrun;
	uint64_t counted = relaxed_load(thread->counted);
	bool has_perf = relaxed_load(thread->perf_on);

	if (interval_ns == 0 || !cpu_timer_has_sent(relaxed_load(thread->timer), info))
		return;
	/* Only a late tick can have been written off. */
	if (info->si_overrun)
		counted += intervals_in(thread, MIN(MAX(relaxed_load(thread->written_off), before),
						    fired)) -
			   intervals_in(thread, before);
	if (has_perf || is_time_to_compare(thread, fired, interval_ns))
		compare_clocks(thread, fired, interval_ns);

	bool in_kernel = interrupted_in_kernel(tick->context);

	relaxed_store(thread->fired, fired);
	relaxed_store(thread->counted, counted);
	relaxed_store(thread->ticked, fired * interval_ns > PERF_AFTER_NS);
	if (in_kernel)
		relaxed_store(thread->ticked_in_kernel, true);
	if (!before && relaxed_load(thread->start_routine))
		inherit(thread, interval_ns);

	int64_t debt = intervals_due(thread, interval_ns) - (int64_t)counted;

	if (debt > 0 && (in_kernel || !has_perf))
		take_sample(thread, (uint64_t)debt, interval_ns, tick, in_kernel);
	else if (debt > 0)
		relaxed_store(
			thread->counted,
			counted + (uint64_t)debt -
				MIN((uint64_t)debt, MAX_DEBT_TICKS * (JIFFY_NS / interval_ns + 1)));
}

/* perf also counts time that a hypervisor stole, which is not the thread's CPU time. The clock is
 * a system call, so it is asked only when the timer has fallen well behind. */
static bool is_ahead_of_clock(const struct thread *thread, uint64_t interval_ns)
{
	uint64_t counted = relaxed_load(thread->counted);

	if ((int64_t)counted <=
	    intervals_due(thread, interval_ns) + (int64_t)(JIFFY_NS / interval_ns) + 1)
		return false;

	uint64_t own = counted - (uint64_t)relaxed_load(thread->inherited);
	struct timespec now;

	return syscall(SYS_clock_gettime, CLOCK_THREAD_CPUTIME_ID, &now) == 0 &&
	       relaxed_load(thread->exact_origin_ns) + own * interval_ns >
		       (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec + interval_ns;
}

void cpu_on_perf(struct thread *thread, const struct tick *tick)
{
	uint64_t interval_ns = relaxed_load(sampler_shared.cpu_interval_ns);

	if (interval_ns && !is_ahead_of_clock(thread, interval_ns))
		take_sample(thread, 1, interval_ns, tick, false);
}
