#include "sampler/cpu.h"

#include "platform/arch/arch.h"
#include "platform/arch/hot.h"
#include "platform/os/cpu_timer.h"
#include "sampler/kernel.h"
#include "sampler/record.h"

#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
	/* Kernel time waits for this many timer ticks' worth, then is left unsampled. */
	MAX_DEBT_TICKS = 4,
	YOUNG_FOR_TICKS = 8,
};

EVERY_SAMPLE static void take_sample(struct thread *thread, uint64_t intervals,
				     uint64_t interval_ns, const ucontext_t *context,
				     bool in_kernel)
{
	struct sample_header header = { .tid = (uint32_t)relaxed_load(thread->tid),
					.event = EVENT_CPU,
					.count = (uint32_t)intervals,
					.amount = intervals * interval_ns };
	struct record record;

	relaxed_store(thread->counted, relaxed_load(thread->counted) + intervals);
	relaxed_store(thread->sampled_ns, relaxed_load(thread->sampled_ns) + header.amount);
	if (!record_begin_interrupted(&record, &header, context))
		return;
	if (in_kernel)
		kernel_put_frames(thread, context, &record.trace);
	record_walk(&record, context);
	record_commit(&record);
}

/* Returns the intervals that have elapsed. */
__attribute__((noinline)) static uint64_t count_young_tick(struct thread *thread, uint64_t periods,
							   uint64_t interval_ns)
{
	uint64_t tick_ns = sampler_shared.tick_ns, origin_ns = thread->origin_ns;
	uint64_t run_ns = (thread->young_periods += periods) * YOUNG_PERIOD_NS;
	bool stays_young = run_ns < YOUNG_FOR_TICKS * tick_ns;
	/* What a thread runs after its last tick: half of one if it runs on, a whole one if
	 * fitfully. */
	uint64_t lead_ns = tick_ns * 3 / 4;
	uint64_t now_ns = thread->armed_ns +
			  (stays_young ? ++thread->young_ticks * tick_ns : run_ns + lead_ns);
	uint64_t elapsed = now_ns < origin_ns ? 0 : (now_ns - origin_ns) / interval_ns + 1;

	if (elapsed < thread->elapsed)
		elapsed = thread->elapsed;
	if (!stays_young) {
		thread->is_young = false;
		cpu_timer_set(thread->timer, TIMER_ABSTIME,
			      origin_ns + elapsed * interval_ns - lead_ns, interval_ns);
	}
	return elapsed;
}

EVERY_SAMPLE void cpu_on_timer(struct thread *thread, const siginfo_t *info,
			       const ucontext_t *context)
{
	uint64_t interval_ns = relaxed_load(sampler_shared.cpu_interval_ns);
	uint64_t periods = 1 + (uint64_t)info->si_overrun;

	if (interval_ns == 0 || !cpu_timer_has_sent(relaxed_load(thread->timer), info))
		return;

	uint64_t elapsed = relaxed_load(thread->is_young)
				   ? count_young_tick(thread, periods, interval_ns)
				   : relaxed_load(thread->elapsed) + periods;
	uint64_t counted = MAX(relaxed_load(thread->counted), relaxed_load(thread->written_off));
	bool in_kernel = interrupted_in_kernel(context);

	relaxed_store(thread->elapsed, elapsed);
	relaxed_store(thread->counted, counted);
	/* A young tick stands for time that a perf event would count again. */
	relaxed_store(thread->ticked, !relaxed_load(thread->is_young));
	if (in_kernel)
		relaxed_store(thread->ticked_in_kernel, true);
	if (elapsed <= counted)
		return;

	uint64_t debt = elapsed - counted;
	uint64_t max_debt = MAX_DEBT_TICKS * (JIFFY_NS / interval_ns + 1);

	if (in_kernel || !relaxed_load(thread->perf_on))
		take_sample(thread, debt, interval_ns, context, in_kernel);
	else if (debt > max_debt)
		relaxed_store(thread->counted, elapsed - max_debt);
}

/* perf also counts time that a hypervisor stole, which is not the thread's CPU time. The clock is
 * a system call, so it is asked only when the timer has fallen well behind. */
static bool is_ahead_of_clock(const struct thread *thread, uint64_t interval_ns)
{
	uint64_t counted = relaxed_load(thread->counted);
	struct timespec now;

	if (counted <= relaxed_load(thread->elapsed) + JIFFY_NS / interval_ns + 1 ||
	    syscall(SYS_clock_gettime, CLOCK_THREAD_CPUTIME_ID, &now) != 0)
		return false;
	return relaxed_load(thread->origin_ns) + (counted - 1) * interval_ns >
	       (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
}

void cpu_on_perf(struct thread *thread, const ucontext_t *context)
{
	uint64_t interval_ns = relaxed_load(sampler_shared.cpu_interval_ns);

	if (interval_ns && !is_ahead_of_clock(thread, interval_ns))
		take_sample(thread, 1, interval_ns, context, false);
}
