/* wall.c - the wall event. It remembers the sample of each sleeping thread, so that later records
 * can add time to it without waking the thread. */
#include "consumer/consumer.h"
#include "consumer/events/sources.h"
#include "consumer/events/wall_causes.h"
#include "consumer/track.h"
#include "jvm/virtual.h"
#include "platform/base/array.h"
#include "platform/os/clock.h"
#include "platform/os/thread.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
	/* How long time waits for its stack, or for its holder's. */
	TIMEOUT_MS = 750,
	/* The kernel tells of throttling as it ends, which is within a period. */
	THROTTLING_LAG_MS = 150,
};

/* A sample to which other records refer. A thread's records travel through different rings, so one
 * may be read a drain later than the next. That is why a sleep that is over stays for one. */
struct sleep {
	struct row sample; /* only its ids count */
	struct row row;	   /* the time that is not in the log yet */
	uint32_t woken;	   /* intervals at the end of that in which it waited for a CPU */
	bool yields_to_pauses, is_in_lock_call, is_over;
};

/* Time that lacks its stack, or its holder's. */
struct stretch {
	uint64_t key;
	struct row row;
	uint32_t flags, hold;
	enum sample_state state;
	bool has_stack, has_waited;
};

struct wall_state {
	struct map sleeps; /* by tid and serial */
	struct stretch *stretches;
	size_t stretch_count, stretch_capacity;
	struct holders holders;
	struct throttles throttles;
};

static void ask_for_signals(struct sampler_config *signals, uint64_t interval)
{
	signals->wall_interval_ns = interval;
}

static uint64_t sample_unmounted(JNIEnv *jni, const struct jvm_job_config *config)
{
	uint64_t rest_ns = virtual_sample(jni, config->is_on ? config->interval : 0);

	return config->is_on ? rest_ns : THREAD_FOR_EVER;
}

static struct map *sleeps_of(const struct track *track)
{
	return &((struct wall_state *)track->state)->sleeps;
}

/* Zero for a sample that nothing can refer to. */
static uint64_t key_of(const struct sample_header *header)
{
	return header->tid && header->serial ? (uint64_t)header->tid << 32 | header->serial : 0;
}

static struct sleep *find_sleep(const struct track *track, uint64_t key)
{
	return key ? map_get(sleeps_of(track), key) : NULL;
}

static struct sleep *add_sleep(struct track *track, uint64_t key)
{
	struct sleep *sleep = find_sleep(track, key);

	if (sleep || !key)
		return sleep;
	sleep = calloc(1, sizeof(*sleep));
	if (sleep && map_put(sleeps_of(track), key, sleep))
		return sleep;
	free(sleep);
	return NULL;
}

/* Takes intervals off the end of a row, and returns those. */
static struct row split(struct row *row, uint32_t count)
{
	struct row end = *row;
	uint64_t step_ms = row->count > 1 ? row->length_ms / (row->count - 1) : 0;

	end.count = count;
	end.amount = row->amount / MAX(row->count, 1) * count;
	end.length_ms = count ? step_ms * (count - 1) : 0;
	row->count -= count;
	row->amount -= end.amount;
	row->time_ms -= MIN(step_ms * count, row->length_ms);
	row->length_ms -= MIN(step_ms * count, row->length_ms);
	return end;
}

static void append_as(struct track *track, struct row row, enum cause cause)
{
	if (!row.count)
		return;
	row.labels = wall_causes_label(track, row.labels, cause, NULL);
	track_append(track, row);
}

static void append_queued(struct track *track, struct row row)
{
	struct wall_state *state = track->state;
	uint32_t throttled = wall_causes_count_throttled(&state->throttles, &row, track->period);

	append_as(track, split(&row, throttled), CAUSE_THROTTLED);
	append_as(track, row, CAUSE_RUNNABLE);
}

static void append_time(struct track *track, struct sleep *sleep)
{
	struct row woken = split(&sleep->row, MIN(sleep->woken, sleep->row.count));

	woken.labels = sleep->sample.labels;
	append_queued(track, woken);
	sleep->woken -= woken.count;
	if (sleep->row.count)
		track_append(track, sleep->row);
	sleep->row.count = 0;
}

/* A thread that sleeps on is one row with a length. `sleep` may be NULL. */
static void add_time(struct track *track, struct sleep *sleep, struct row more)
{
	if (!sleep) {
		track_append(track, more);
		return;
	}

	struct row *row = &sleep->row;
	uint64_t first_ms = MIN((uint64_t)row->time_ms - row->length_ms, (uint64_t)more.time_ms);
	uint64_t last_ms = MAX((uint64_t)row->time_ms, (uint64_t)more.time_ms);

	if (!row->count || row->labels != more.labels || last_ms - first_ms > ROW_MAX_LENGTH_MS ||
	    more.count > UINT32_MAX - row->count) {
		/* Its waking came after all of its time. */
		if (row->count)
			track_append(track, *row);
		*row = more;
		return;
	}
	row->time_ms = last_ms;
	row->length_ms = last_ms - first_ms;
	row->count += more.count;
	row->amount += more.amount;
}

static enum cause cause_for(const struct stretch *stretch, const struct sleep *sleep)
{
	if (stretch->flags & SAMPLE_IN_PAUSE && sleep && sleep->yields_to_pauses)
		return CAUSE_PAUSED;
	if (stretch->flags & SAMPLE_FOR_CPU)
		return CAUSE_RUNNABLE;
	return stretch->flags & SAMPLE_FOR_LOCK || stretch->state == SAMPLE_STATE_BLOCKED ||
			       (sleep && sleep->is_in_lock_call)
		       ? CAUSE_LOCK
		       : CAUSE_WAITING;
}

/* The stack of a later request is no stand-in for that of one which waited. */
static bool settle_queued(struct track *track, struct stretch *stretch, const struct sleep *sleep,
			  int64_t age_ms)
{
	const struct wall_state *state = track->state;

	if (sleep && sleep->sample.stack && !stretch->has_stack) {
		if (!stretch->row.span || stretch->row.span == sleep->sample.span) {
			stretch->row.stack = sleep->sample.stack;
			stretch->row.labels = sleep->sample.labels;
		}
		stretch->has_stack = true;
	}
	if (age_ms < (!stretch->has_stack      ? TIMEOUT_MS
		      : state->throttles.count ? THROTTLING_LAG_MS
					       : 0))
		return false;
	append_queued(track, stretch->row);
	return true;
}

/* False if it must wait. It does not once `age_ms` reaches the timeout. */
static bool settle(struct track *track, struct stretch *stretch, int64_t age_ms)
{
	struct wall_state *state = track->state;
	struct sleep *sleep = find_sleep(track, stretch->key);
	struct row *row = &stretch->row;
	struct blame blame = { 0 };

	if (stretch->state == SAMPLE_STATE_QUEUED)
		return settle_queued(track, stretch, sleep, age_ms);
	if (!row->stack && sleep) {
		row->stack = sleep->sample.stack;
		row->labels = sleep->sample.labels;
		row->span = sleep->sample.span;
	}
	if (!row->stack && !(stretch->has_waited && age_ms >= TIMEOUT_MS))
		return false;

	enum cause cause = cause_for(stretch, sleep);

	if (cause == CAUSE_LOCK && stretch->hold &&
	    !holders_blame(&state->holders, track, stretch->hold, (int64_t)row->time_ms,
			   age_ms >= TIMEOUT_MS, &blame))
		return false;
	row->labels = wall_causes_label(track, row->labels, cause, &blame);
	add_time(track, row->stack ? sleep : NULL, *row);
	return true;
}

static void add_stretch(struct track *track, const struct sample_header *header, struct row row)
{
	struct wall_state *state = track->state;
	struct stretch stretch = { key_of(header), row, header->flags, header->hold,
				   .state = header->state };

	/* The holders are in order only after a drain. */
	if (!stretch.hold && stretch.state != SAMPLE_STATE_QUEUED && settle(track, &stretch, 0))
		return;
	if (array_reserve(state->stretches, state->stretch_capacity, state->stretch_count + 1))
		state->stretches[state->stretch_count++] = stretch;
	else
		track_append(track, row);
}

static void keep_sample(struct track *track, const struct sample_header *header, struct row row,
			const struct stack *stack)
{
	if (header->state == SAMPLE_STATE_HOLDER) {
		holders_add(&((struct wall_state *)track->state)->holders, track, header, &row,
			    stack);
		return;
	}

	struct sleep *sleep = sample_is_asleep(header) || header->flags & SAMPLE_WAS_QUEUED
				      ? add_sleep(track, key_of(header))
				      : NULL;

	if (sleep) {
		sleep->sample = row;
		sleep->yields_to_pauses = wall_causes_yields_to_pauses(track, header, stack);
		sleep->is_in_lock_call = wall_causes_is_in_lock_call(track, stack);
	}
	if (sample_is_asleep(header) || header->state == SAMPLE_STATE_QUEUED)
		add_stretch(track, header, row);
	else
		append_as(track, row,
			  header->flags & SAMPLE_FOR_CPU ? CAUSE_RUNNABLE : CAUSE_RUNNING);
}

static bool take_without_trace(struct track *track, const struct sample_header *header)
{
	struct wall_state *state = track->state;
	struct sleep *sleep;

	switch (header->state) {
	case SAMPLE_STATE_STILL_SLEEPING:
		add_stretch(track, header, track_row_of(track, header));
		return true;
	case SAMPLE_STATE_WOKEN:
		if ((sleep = add_sleep(track, key_of(header))))
			sleep->woken = header->hold;
		return true;
	case SAMPLE_STATE_STILL_HOLDER:
		holders_add(&state->holders, track, header, NULL, NULL);
		return true;
	case SAMPLE_STATE_THROTTLED:
		wall_causes_add_throttle(&state->throttles, track, header);
		return true;
	case SAMPLE_STATE_QUEUED:
	case SAMPLE_STATE_UNREACHABLE:
		track_add_marked(track, header, "[unsampled]");
		return true;
	default:
		return false;
	}
}

static void settle_stretches(struct track *track, bool cannot_wait)
{
	struct wall_state *state = track->state;
	int64_t now_ms = (int64_t)(clock_ns(CLOCK_REALTIME) / MILLISECOND);
	size_t kept = 0;

	holders_tidy(&state->holders, now_ms);
	for (size_t i = 0; i < state->stretch_count; i++) {
		struct stretch *stretch = &state->stretches[i];
		/* The system's clock may have been set back. */
		int64_t age_ms = llabs(now_ms - (int64_t)stretch->row.time_ms);

		if (settle(track, stretch, cannot_wait ? TIMEOUT_MS : age_ms))
			continue;
		stretch->has_waited |= !cannot_wait;
		state->stretches[kept++] = *stretch;
	}
	state->stretch_count = kept;
}

static bool drop_if_over(uint64_t key, void *value, void *track)
{
	struct sleep *sleep = value;

	(void)key;
	if (!sleep->is_over)
		return false;
	append_time(track, sleep);
	free(sleep);
	return true;
}

static void settle_all(struct track *track)
{
	settle_stretches(track, false);
	map_remove_if(sleeps_of(track), drop_if_over, track);
	map_for_each(entry, sleeps_of(track))
		((struct sleep *)entry->value)->is_over =
			sampler_wall_serial(&track->consumer->sampler, (pid_t)(entry->key >> 32)) !=
			(uint32_t)entry->key;
}

static void forget_all(struct track *track)
{
	struct wall_state *state = track->state;

	map_for_each(entry, &state->sleeps)
		free(entry->value);
	map_clear(&state->sleeps);
	free(state->stretches);
	holders_clear(&state->holders);
}

static void flush_all(struct track *track, bool is_checkpoint)
{
	if (is_checkpoint)
		settle_stretches(track, true);
	map_for_each(entry, sleeps_of(track))
		append_time(track, entry->value);
}

static void carry_all(struct track *track)
{
	struct wall_state *state = track->state;

	map_for_each(entry, &state->sleeps) {
		track_carry(track, &((struct sleep *)entry->value)->sample);
		track_carry(track, &((struct sleep *)entry->value)->row);
	}
	for (size_t i = 0; i < state->stretch_count; i++)
		track_carry(track, &state->stretches[i].row);
	holders_carry(&state->holders, track);
}

const struct source wall_source = {
	.state_size = sizeof(struct wall_state),
	.has_class_label = true,
	.ask_for_signals = ask_for_signals,
	.job = &(const struct jvm_job){ VIRTUAL_FIRST_JDK, sample_unmounted },
	.take = take_without_trace,
	.keep = keep_sample,
	.after_round = settle_all,
	.flush = flush_all,
	.carry = carry_all,
	.stop = forget_all,
};
