#include "formats/jfr/batch.h"

#include "platform/os/clock.h"

#include <errno.h>
#include <sys/param.h>

enum {
	MOST_STEPS = 32,
	WAIT_STEP_MS = 50,
	MOST_WAIT_STEPS = 256,
};

/* A wait counts for the time that it covers, as ours do. */
static void add_wait(const struct jfr_samples *samples, const struct jfr_event *event,
		     int64_t end_ms)
{
	int64_t length_ms = MIN(event->amount / (int64_t)MILLISECOND, end_ms);
	int64_t steps = MIN(length_ms / WAIT_STEP_MS, MOST_WAIT_STEPS);

	for (int64_t left = steps; left > 0; left--)
		times_add(
			samples->profile, event->sample,
			end_ms - length_ms / steps * left + length_ms / steps / 2,
			(int64_t[]){ left == 1, event->amount / steps +
							(left == 1 ? event->amount % steps : 0) });
}

/* A sleeper's samples come as one event, and are spread over its duration. */
static void add_times(const struct jfr_batch *batch, const struct jfr_event *event)
{
	const struct jfr_samples *samples = batch->samples;
	int64_t start_ms = jfr_time_ns(samples->chunk, event->end_ticks) / (int64_t)MILLISECOND;
	int64_t count = event->count;

	if (batch->are_waits && count == 1 &&
	    MIN(event->amount / (int64_t)MILLISECOND, start_ms) >= WAIT_STEP_MS) {
		add_wait(samples, event, start_ms);
		return;
	}
	if (!event->duration_ticks) {
		times_add(samples->profile, event->sample, start_ms,
			  (int64_t[]){ count, count * event->amount });
		return;
	}

	int64_t duration_ms =
		jfr_duration_ns(samples->chunk, event->duration_ticks) / (int64_t)MILLISECOND;

	for (int64_t step = 0, steps = MIN(count, MOST_STEPS); step < steps; step++) {
		int64_t part = count * (step + 1) / steps - count * step / steps;

		times_add(samples->profile, event->sample,
			  start_ms + duration_ms * step / MAX(steps - 1, 1),
			  (int64_t[]){ part, part * event->amount });
	}
}

static int add_values(const struct jfr_batch *batch, const struct jfr_event *event)
{
	struct profile *profile = batch->samples->profile;
	int64_t sums[2] = { event->count };

	if (__builtin_mul_overflow(event->count, event->amount, &sums[1]) ||
	    sums[1] > INT64_MAX - profile->magnitudes[1] ||
	    sums[0] > INT64_MAX - profile->magnitudes[0])
		return -EOVERFLOW;
	profile_add_to(profile, event->sample, sums);
	if (batch->are_timed && profile->times.resolution_ms && event->count)
		add_times(batch, event);
	return 0;
}

static const struct occurrence_list *list_of(const struct times *times, uint32_t sample)
{
	return sample <= times->list_count ? &times->lists[sample - 1] : NULL;
}

int jfr_batch_flush(struct jfr_batch *batch)
{
	const struct profile *profile = batch->samples->profile;
	struct jfr_event *end = batch->events + batch->count;

	batch->count = 0;
	for (struct jfr_event *event = batch->events; event < end; event++) {
		batch->err =
			batch->err ?: jfr_sample_of(batch->samples, &event->key, &event->sample);
		if (batch->err)
			return batch->err;
		__builtin_prefetch(profile_values_of(profile, event->sample));
		__builtin_prefetch(list_of(&profile->times, event->sample));
	}
	for (const struct jfr_event *event = batch->events; event < end; event++) {
		const struct occurrence_list *list = list_of(&profile->times, event->sample);

		__builtin_prefetch(times_at(&profile->times, list ? list->last : 0));
	}
	for (const struct jfr_event *event = batch->events; event < end && !batch->err; event++)
		batch->err = add_values(batch, event);
	return batch->err;
}

void jfr_batch_add(struct jfr_batch *batch, const struct jfr_values *values, enum jfr_state state,
		   int64_t amount)
{
	struct jfr_event *event = &batch->events[batch->count++];

	*event = (struct jfr_event){
		.key.words = { values->of[ROLE_STACK], values->of[ROLE_THREAD],
			       values->of[ROLE_CLASS], state },
		.end_ticks = values->of[ROLE_START] + values->of[ROLE_DURATION],
		.duration_ticks = values->of[ROLE_TIME_SPAN],
		.count = (uint32_t)values->of[ROLE_COUNT],
		.amount = amount,
	};
	jfr_memo_prefetch(&batch->samples->samples, event->key.words, JFR_KEY_WORDS);
	if (batch->count == JFR_BATCH_EVENTS)
		jfr_batch_flush(batch);
}
