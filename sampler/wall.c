#include "sampler/wall.h"

#include "platform/base/hash.h"
#include "platform/os/thread.h"
#include "sampler/holds.h"
#include "sampler/record.h"
#include "sampler/slots.h"
#include "sampler/threads.h"
#include "sampler/wall_visit.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

/* The work allowed in an interval is counted in readings of a thread's clock. */
#define NS_PER_READING (50 * MICROSECOND)

enum {
	/* The rest of the work is kept for threads that are in no span. */
	QUARTERS_FOR_SPANS = 3,
	QUARTERS_FOR_LASTING_SPANS = 2,
	ROUNDS_OF_YOUTH = 2,
	MIN_READINGS = 4 * WALL_READINGS_PER_STACK,
	MAX_READINGS = 256 * WALL_READINGS_PER_STACK,
};

/* A first visit stands for a whole turn, like its neighbour's: that makes up for the threads that
 * start and end between two visits. */
static uint32_t intervals_since_visit(struct wall *wall, struct thread *thread, uint64_t round)
{
	if (thread->wall.round)
		wall->neighbour_round = thread->wall.round;
	thread->wall.round = round;
	return (uint32_t)(round - MIN(wall->neighbour_round, round));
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
		bool counts = thread && wall_is_alive(thread) &&
			      interval_ns == sampler_shared.wall_interval_ns;

		if (counts && age == SPAN_LASTING)
			count_time_in_span(wall, thread, spans_print(slot), round);
		if (counts && spent < allowed && thread->wall.spans_round == round &&
		    age_of(thread, round) == age) {
			uint32_t intervals = thread->wall.in_spans[age];

			thread->wall.in_spans[age] = 0;
			spent += wall_visit(sampler, thread, intervals);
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

		if (!wall_is_alive(thread) || !thread->wall.is_carrier) {
			wall->carriers[i] = wall->carriers[--wall->carrier_count];
		} else if (thread->wall.spans_round != round) {
			thread->wall.spans_round = thread->wall.round = round;
			spent += wall_visit(sampler, thread, (uint32_t)(round - before));
		}
	}
	threads_unlock(&sampler->threads);
	return spent;
}

static unsigned visit_next(struct sampler *sampler, uint64_t round)
{
	sampler->wall.next_slot = (sampler->wall.next_slot + 1) % sampler_shared.slots;

	struct thread *thread = &sampler_shared.threads[sampler->wall.next_slot];

	if (!wall_is_alive(thread) || thread->wall.spans_round == round)
		return 0;
	if ((round - thread->wall.spans_round) * sampler_shared.wall_interval_ns > WALL_TIMEOUT_NS)
		wall_give_up_on_spans(thread);
	return wall_visit(sampler, thread, intervals_since_visit(&sampler->wall, thread, round));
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
