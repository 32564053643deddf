#include "sampler/wall_visit.h"

#include "platform/os/cpu_timer.h"
#include "platform/os/tasks.h"
#include "platform/os/thread.h"
#include "sampler/handler.h"
#include "sampler/record.h"
#include "sampler/sleepers.h"
#include "sampler/slots.h"
#include "sampler/threads.h"
#include "sampler/wall.h"

#include <sys/param.h>

/* Keeps the serials of stacks that are owed apart from those of sleeps. */
#define OWED_SERIAL (UINT32_C(1) << 31)

enum {
	READINGS_PER_FIRST_STACK = 2
};

static struct sample_header header_for(const struct thread *thread, enum sample_state state,
				       uint32_t intervals)
{
	return (struct sample_header){ .tid = (uint32_t)thread->tid,
				       .event = EVENT_WALL,
				       .state = state,
				       .serial = thread->wall.serial,
				       .count = intervals,
				       .amount = intervals * sampler_shared.wall_interval_ns };
}

static void record_without_stack(const struct thread *thread, enum sample_state state,
				 uint32_t intervals)
{
	struct sample_header header = header_for(thread, state, intervals);

	if (header.amount > 0)
		record_bare(&header);
}

void wall_give_up_on_spans(struct thread *thread)
{
	for (enum span_age age = 0; age < SPAN_AGES; age++) {
		record_without_stack(thread, SAMPLE_STATE_UNREACHABLE, thread->wall.in_spans[age]);
		thread->wall.in_spans[age] = 0;
	}
}

void wall_release(struct thread_table *table, struct thread *thread)
{
	wall_give_up_on_spans(thread);
	if (thread->wall.timer_signal)
		threads_delete_timer(table, thread->wall.timer);
	thread->wall.timer_signal = 0;
	record_without_stack(thread, SAMPLE_STATE_UNREACHABLE,
			     atomic_exchange(&thread->wall_owed, 0) & WALL_OWED_INTERVALS);
}

/* Adds to what the thread's next tick is to record. False if it owed something already. */
static bool owe(struct thread *thread, uint32_t intervals, uint32_t flags)
{
	uint32_t owed = thread->wall_owed;

	do {
		if (!owed)
			thread->wall.owed_serial = (thread->wall.owed_serial + 1) | OWED_SERIAL;
	} while (!atomic_compare_exchange_weak(&thread->wall_owed, &owed,
					       (owed + intervals) | flags));
	return !owed;
}

static void ask_for_stack(struct thread_table *table, struct thread *thread, uint32_t intervals,
			  uint32_t flags, int signal)
{
	struct thread_wall *wall = &thread->wall;

	if (!owe(thread, MIN(intervals, WALL_OWED_INTERVALS / 2), flags))
		return;
	wall->owed_since_ns = clock_ns(CLOCK_MONOTONIC);
	if (!wall->timer_signal) {
		wall->timer = threads_create_timer(table, thread, signal,
						   (char *)thread + WALL_TIMER_OFFSET);
		wall->timer_signal = wall->timer < 0 ? 0 : signal;
	}
	if (wall->timer_signal)
		cpu_timer_set(wall->timer, 0, 1, 0);
}

/* The signal for a thread's timer, in case it needs a new one. */
static int signal_for(pid_t tid, bool needs_timer)
{
	struct task_status status;

	return needs_timer && tasks_read_status(tid, &status)
		       ? handler_signal_past(status.blocked_signals, sampler_shared.signal)
		       : sampler_shared.signal;
}

void wall_ask_holder(pid_t tid, bool may_open_files)
{
	struct sampler *sampler = sampler_shared.sampler;

	if (!sampler)
		return;
	threads_lock(&sampler->threads);

	struct thread *thread = threads_find(&sampler->threads, tid);

	if (thread && wall_is_alive(thread) && sampler_shared.wall_interval_ns &&
	    (may_open_files || thread->wall.timer_signal))
		ask_for_stack(&sampler->threads, thread, 0, WALL_OWED_WATCHED,
			      signal_for(tid, !thread->wall.timer_signal));
	threads_unlock(&sampler->threads);
}

static void note_if_carrier(struct wall *wall, struct thread *thread, bool is_carrying)
{
	if (!is_carrying || thread->wall.is_carrier || wall->carrier_count == WALL_CARRIERS)
		return;
	thread->wall.is_carrier = true;
	wall->carriers[wall->carrier_count++] = (uint32_t)(thread - sampler_shared.threads);
}

static bool carries_spans(struct thread_list *java_threads, pid_t tid)
{
	if (!relaxed_load(slot_table.has_virtual_threads))
		return false;

	uintptr_t java_thread = thread_list_find(java_threads, tid);
	struct guard guard = guard_for_other_thread(&java_threads->copies);

	return lock_owners_is_carrying(&guard, java_thread);
}

/* A wait for a CPU is recorded at once, with the spans that it is in. */
static void count_waits(struct sampler *sampler, struct thread *thread,
			const struct run_queue_look *look, int signal)
{
	struct run_queue_waits waits = run_queue_update(&thread->wall.queue, look);

	if (waits.queued || waits.woken)
		sampler->wall.throttling.suspected_ns = look->time_ns;
	if (waits.woken)
		record_bare(&(struct sample_header){ .tid = (uint32_t)thread->tid,
						     .event = EVENT_WALL,
						     .state = SAMPLE_STATE_WOKEN,
						     .serial = thread->wall.serial - 1,
						     .hold = waits.woken });
	if (!look->is_running)
		return;
	ask_for_stack(&sampler->threads, thread, look->intervals - waits.queued,
		      waits.queued ? WALL_OWED_QUEUED : 0, signal);
	if (!waits.queued)
		return;

	struct sample_header header = header_for(thread, SAMPLE_STATE_QUEUED, waits.queued);

	header.serial = thread->wall.owed_serial;
	sleepers_record_name(sampler->wall.java_threads, header);
}

/* It lets go of the lock meanwhile. */
static void look_at(struct sampler *sampler, struct thread *thread, struct run_queue_look *counts)
{
	bool needs_timer = !thread->wall.timer_signal, may_be_carrier = !thread->wall.is_carrier;
	/* Not for a thread that serves requests, whose accounts need the counts of their own time.
	 */
	bool puts_off =
		run_queue_may_put_off(&thread->wall.queue) && may_be_carrier && !thread->wall.spans;
	struct sleeper_look look = { counts->cpu_ns, .files = &sampler->wall.files };
	pid_t tid = thread->tid;

	thread->wall.serial++;

	struct sample_header header = header_for(thread, SAMPLE_STATE_SLEEPING, counts->intervals);

	threads_unlock(&sampler->threads);

	enum sleepers_result found = sleepers_sample(sampler->wall.java_threads, header, &look);
	int signal = signal_for(tid, needs_timer && found == SLEEPERS_RUNNING);
	bool is_carrying = may_be_carrier && carries_spans(sampler->wall.java_threads, tid);

	counts->is_running = found == SLEEPERS_RUNNING;
	puts_off &= !counts->is_running;
	counts->queued_ns = puts_off ? 0 : tasks_read_queued_ns(look.files, tid);
	/* Whatever has kept this thread from a CPU may be keeping that one. */
	if (counts->is_running && sampler->wall.lateness_ns > counts->interval_ns / 2 &&
	    clock_ns(clock_of_thread(tid)) == counts->cpu_ns)
		counts->lateness_ns = sampler->wall.lateness_ns;
	threads_lock(&sampler->threads);
	if (thread->tid != tid || thread->life == THREAD_GONE ||
	    counts->interval_ns != sampler_shared.wall_interval_ns)
		return;
	thread->wall.is_asleep = found == SLEEPERS_ASLEEP;
	thread->wall.is_hidden = look.is_hidden;
	thread->wall.cpu_ns = look.cpu_ns;
	thread->wall.java_thread = look.java_thread;
	thread->wall.awaited = look.awaited;
	note_if_carrier(&sampler->wall, thread, is_carrying);
	if (puts_off)
		thread->wall.queue.put_off++;
	else
		count_waits(sampler, thread, counts, signal);
}

unsigned wall_visit(struct sampler *sampler, struct thread *thread, uint32_t intervals)
{
	/* One that was listed as it started may not have been known for ours. */
	if (thread->wall.serial <= 1 && !thread->ours)
		thread->ours = thread_is_ours(thread->tid);

	uint64_t cpu_ns = thread->ours ? 0 : clock_ns(clock_of_thread(thread->tid));

	if (cpu_ns == 0 || intervals == 0)
		return 1;

	struct run_queue_look counts = { clock_ns(CLOCK_MONOTONIC), cpu_ns, .intervals = intervals,
					 .interval_ns = sampler_shared.wall_interval_ns };

	if (run_queue_stands_still(&thread->wall.queue, cpu_ns)) {
		counts.is_running = true;
		counts.queued_ns = thread->wall.queue.queued_ns;
		thread->wall.owed_since_ns = counts.time_ns;
		count_waits(sampler, thread, &counts,
			    signal_for(thread->tid, !thread->wall.timer_signal));
		return READINGS_PER_FIRST_STACK;
	}
	/* It may have blocked the signal, so its next timer is chosen afresh. */
	if (thread->wall_owed && counts.time_ns - thread->wall.owed_since_ns > WALL_TIMEOUT_NS)
		wall_release(&sampler->threads, thread);
	if (thread->wall.is_asleep && cpu_ns == thread->wall.cpu_ns &&
	    (!thread->wall.is_hidden || sleepers_heap_is_hidden())) {
		struct sample_header header =
			header_for(thread, SAMPLE_STATE_STILL_SLEEPING, intervals);

		sleepers_renew(sampler->wall.java_threads, thread->wall.java_thread,
			       &thread->wall.awaited, &header);
		record_bare(&header);
		if (thread->wall.queue.put_off) {
			counts.queued_ns = tasks_read_queued_ns(&sampler->wall.files, thread->tid);
			run_queue_update(&thread->wall.queue, &counts);
		}
		run_queue_take_for_asleep(&thread->wall.queue, counts.time_ns);
		return 1;
	}

	/* Every thread costs a slow visit once. Hurrying those completes a profile sooner. */
	unsigned cost =
		thread->wall.serial == 0 ? READINGS_PER_FIRST_STACK : WALL_READINGS_PER_STACK;

	look_at(sampler, thread, &counts);
	return cost;
}
