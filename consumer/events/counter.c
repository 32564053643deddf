/* counter.c - perf's events: page faults, context switches, tracepoints and hardware counters. */
#include "sampler/counter.h"
#include "consumer/consumer.h"
#include "consumer/events/sources.h"
#include "consumer/track.h"

static int configure(struct track *track, const struct sampling *config, struct error *error)
{
	struct counter *counter = track->state;

	if (counter->has_thread && counter->interval == config->interval[track->event])
		return 0;
	counter_stop(counter);
	return counter_start(counter, track->event, config, error);
}

static void drain(struct track *track)
{
	counter_drain(track->state);
}

static void before_checkpoint(struct track *track, struct writer *comments)
{
	track_spread(track, "[unsampled]", counter_take_unsampled(track->state), 0);
	if (track->event == EVENT_TRACEPOINT)
		track_comment(comments, "tracepoint", track->consumer->config.tracepoint);
}

static void stop(struct track *track)
{
	counter_stop(track->state);
}

const struct source counter_source = {
	.state_size = sizeof(struct counter),
	.configure = configure,
	.before_round = drain,
	.before_checkpoint = before_checkpoint,
	.stop = stop,
};
