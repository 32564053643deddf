#include "sampler/wall.h"

#include "platform/base/hash.h"
#include "platform/os/cpu_timer.h"
#include "platform/os/tasks.h"
#include "platform/os/thread.h"
#include "sampler/handler.h"
#include "sampler/holds.h"
#include "sampler/record.h"
#include "sampler/sleepers.h"
#include "sampler/slots.h"
#include "sampler/threads.h"

#include <stdlib.h>
#include <sys/param.h>

/* Running time that no tick has claimed for this long is counted as unsampled. */
#define TIMEOUT_NS SECOND
/* The work allowed in an interval is counted in readings of a thread's clock. */
#define NS_PER_READING (50 * MICROSECOND)

/* Keeps the serials of stacks that are owed apart from those of sleeps. */
#define OWED_SERIAL (UINT32_C(1) << 31)

enum {
	READINGS_PER_STACK = 10,
	READINGS_PER_FIRST_STACK = 2,
	/* The rest of the work is kept for threads that are in no span. */
	QUARTERS_FOR_SPANS = 3,
	QUARTERS_FOR_LASTING_SPANS = 2,
	ROUNDS_OF_YOUTH = 2,
	MIN_READINGS = 4 * READINGS_PER_STACK,
	MAX_READINGS = 256 * READINGS_PER_STACK,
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

static bool is_alive(const struct thread *thread)
{
	return thread->life == THREAD_ALIVE || thread->life == THREAD_ENDING;
}

static void give_up_on_spans(struct thread *thread)
{
	for (enum span_age age = 0; age < SPAN_AGES; age++) {
		record_without_stack(thread, SAMPLE_STATE_UNREACHABLE, thread->wall.in_spans[age]);
		thread->wall.in_spans[age] = 0;
	}
}

void wall_release(struct thread_table *table, struct thread *thread)
{
	give_up_on_spans(thread);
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

	if (thread && is_alive(thread) && sampler_shared.wall_interval_ns &&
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
static unsigned visit(struct sampler *sampler, struct thread *thread, uint32_t intervals)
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
	if (thread->wall_owed && counts.time_ns - thread->wall.owed_since_ns > TIMEOUT_NS)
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
	unsigned cost = thread->wall.serial == 0 ? READINGS_PER_FIRST_STACK : READINGS_PER_STACK;

	look_at(sampler, thread, &counts);
	return cost;
}

static enum span_age age_of(const struct thread *thread, uint64_t round)
{
	return round - thread->wall.spans_since < ROUNDS_OF_YOUTH ? SPAN_YOUNG : SPAN_LASTING;
}

/* Those intervals are taken from the ones that its turn stands for. */
static void count_time_in_span(const struct wall *wall, struct thread *thread, uint64_t spans,
			       uint64_t round)
{
	uint64_t intervals = round - MIN(wall->watched_round, round);

	if (spans != thread->wall.spans) {
		/* Another thread may have ended one while it slept. */
		thread->wall.is_asleep = false;
		thread->wall.spans = spans;
		thread->wall.spans_since = round;
	}
	if (!spans)
		return;
	thread->wall.spans_round = round;
	thread->wall.in_spans[age_of(thread, round)] += (uint32_t)intervals;
	thread->wall.round = MIN((thread->wall.round ?: round) + intervals, round);
}

/* Returns what the visits cost. Those for which there is no time come first in the next round. The
 * call for lasting spans counts the time in all. */
static uint64_t visit_those_in_spans(struct sampler *sampler, enum span_age age,
				     uint64_t interval_ns, uint64_t round, uint64_t allowed)
{
	struct wall *wall = &sampler->wall;
	uint32_t count = slots_watched(), first = wall->next_watched[age];
	uint64_t spent = 0;

	for (uint32_t place = first;
	     place != first + count && (age == SPAN_LASTING || spent < allowed); place++) {
		const struct slot *slot = slots_at(place % count + 1);

		if (!slot || !relaxed_load(slot->spans.count) || !relaxed_load(slot->tid))
			continue;
		threads_lock(&sampler->threads);

		struct thread *thread = threads_find(&sampler->threads, relaxed_load(slot->tid));
		bool counts = thread && is_alive(thread) &&
			      interval_ns == sampler_shared.wall_interval_ns;

		if (counts && age == SPAN_LASTING)
			count_time_in_span(wall, thread, spans_print(slot), round);
		if (counts && spent < allowed && thread->wall.spans_round == round &&
		    age_of(thread, round) == age) {
			uint32_t intervals = thread->wall.in_spans[age];

			thread->wall.in_spans[age] = 0;
			spent += visit(sampler, thread, intervals);
			wall->next_watched[age] = (place + 1) % count;
		}
		threads_unlock(&sampler->threads);
	}
	threads_lock(&sampler->threads);
	if (interval_ns == sampler_shared.wall_interval_ns)
		wall->watched_round = round;
	threads_unlock(&sampler->threads);
	return spent;
}

/* Returns what the visits cost. */
static uint64_t visit_carriers(struct sampler *sampler, uint64_t interval_ns, uint64_t round,
			       uint64_t allowed)
{
	struct wall *wall = &sampler->wall;
	uint64_t spent = 0;

	threads_lock(&sampler->threads);
	for (uint32_t i = wall->carrier_count;
	     i-- > 0 && spent < allowed && interval_ns == sampler_shared.wall_interval_ns;) {
		struct thread *thread = &sampler_shared.threads[wall->carriers[i]];
		uint64_t before = MIN(thread->wall.round, round);

		if (!is_alive(thread) || !thread->wall.is_carrier) {
			wall->carriers[i] = wall->carriers[--wall->carrier_count];
		} else if (thread->wall.spans_round != round) {
			thread->wall.spans_round = thread->wall.round = round;
			spent += visit(sampler, thread, (uint32_t)(round - before));
		}
	}
	threads_unlock(&sampler->threads);
	return spent;
}

static unsigned visit_next(struct sampler *sampler, uint64_t round)
{
	sampler->wall.next_slot = (sampler->wall.next_slot + 1) % sampler_shared.slots;

	struct thread *thread = &sampler_shared.threads[sampler->wall.next_slot];

	if (!is_alive(thread) || thread->wall.spans_round == round)
		return 0;
	if ((round - thread->wall.spans_round) * sampler_shared.wall_interval_ns > TIMEOUT_NS)
		give_up_on_spans(thread);
	return visit(sampler, thread, intervals_since_visit(&sampler->wall, thread, round));
}

static void visit_some(struct sampler *sampler, uint64_t interval_ns)
{
	uint64_t round = clock_ns(CLOCK_MONOTONIC) / interval_ns;
	uint64_t allowed = MIN(MAX(interval_ns / NS_PER_READING, MIN_READINGS), MAX_READINGS);
	uint64_t for_spans = allowed * QUARTERS_FOR_SPANS / 4;
	uint64_t spent = visit_those_in_spans(sampler, SPAN_LASTING, interval_ns, round,
					      allowed * QUARTERS_FOR_LASTING_SPANS / 4);
	bool more = true;

	spent += visit_carriers(sampler, interval_ns, round, for_spans - MIN(spent, for_spans));
	spent += visit_those_in_spans(sampler, SPAN_YOUNG, interval_ns, round,
				      for_spans - MIN(spent, for_spans));
	for (size_t seen = 0; more && spent < allowed; seen++) {
		threads_lock(&sampler->threads);
		more = seen < sampler_shared.slots &&
		       interval_ns == sampler_shared.wall_interval_ns;
		if (more)
			spent += visit_next(sampler, round);
		threads_unlock(&sampler->threads);
	}
	holds_sample(sampler->wall.java_threads, &sampler->wall.files);
}

static void record_throttling(struct wall *wall, uint64_t now_ns)
{
	struct sample_header header = { .event = EVENT_WALL, .state = SAMPLE_STATE_THROTTLED };
	struct throttling found;
	struct record record;

	if (wall->lateness_ns > MILLISECOND)
		wall->throttling.suspected_ns = now_ns;
	if (!throttling_poll(&wall->throttling, now_ns, &found) ||
	    !record_begin(&record, &header, NULL))
		return;
	record.trace.at = mempcpy(record.trace.at, &found, sizeof(found));
	record_commit(&record);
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
	struct wall *wall = &sampler->wall;
	uint64_t visit_ns = next_visit(sampler_shared.wall_interval_ns ?: MILLISECOND);
	uint64_t poll_ns = wall->poll ? clock_ns(CLOCK_MONOTONIC) : UINT64_MAX;

	thread_set_background();
	wall->throttling = (struct throttling_watch){ 0 };
	while (!thread_wait_for_flag(&wall->thread.is_stopping, MIN(visit_ns, poll_ns))) {
		uint64_t interval_ns = sampler_shared.wall_interval_ns,
			 now_ns = clock_ns(CLOCK_MONOTONIC);

		if (wall->poll && now_ns >= poll_ns) {
			poll_ns = wall->poll(wall->poll_context);
			poll_ns += clock_ns(CLOCK_MONOTONIC);
		}
		if (interval_ns && (now_ns >= visit_ns || visit_ns == UINT64_MAX)) {
			wall->lateness_ns = now_ns - MIN(visit_ns, now_ns);
			record_throttling(wall, now_ns);
			visit_some(sampler, interval_ns);
			visit_ns = next_visit(interval_ns);
		} else if (!interval_ns) {
			visit_ns = wall->poll ? UINT64_MAX : next_visit(MILLISECOND);
		}
	}
	task_files_close(&wall->files);
	return NULL;
}

int wall_start(struct sampler *sampler)
{
	struct wall *wall = &sampler->wall;

	wall->java_threads = wall->java_threads ?: calloc(1, sizeof(*wall->java_threads));
	wall->holds = wall->holds ?: calloc(1, sizeof(*wall->holds));
	return wall->java_threads && wall->holds
		       ? thread_start_stoppable(&wall->thread, "sigwalk-wall", run, sampler)
		       : -ENOMEM;
}

void wall_stop(struct sampler *sampler)
{
	if (!sampler->wall.poll)
		thread_stop(&sampler->wall.thread);
}

int wall_set_poll(struct sampler *sampler, uint64_t (*poll)(void *context), void *context)
{
	thread_stop(&sampler->wall.thread);
	sampler->wall.poll = poll;
	sampler->wall.poll_context = context;
	return poll || sampler_shared.wall_interval_ns ? wall_start(sampler) : 0;
}

void wall_set_interval(struct sampler *sampler, uint64_t interval_ns)
{
	uint64_t round = interval_ns ? clock_ns(CLOCK_MONOTONIC) / interval_ns : 0;

	threads_lock(&sampler->threads);
	sampler_shared.wall_interval_ns = interval_ns;
	sampler->wall.neighbour_round = round;
	sampler->wall.watched_round = round;
	threads_for_each(thread) {
		thread->wall_owed = 0;
		memset(thread->wall.in_spans, 0, sizeof(thread->wall.in_spans));
		wall_release(&sampler->threads, thread);
		thread->wall.round = round;
		thread->wall.is_asleep = false;
		thread->wall.queue.visited_ns = 0;
		thread->wall.queue.was_running = false;
	}
	threads_unlock(&sampler->threads);
}
