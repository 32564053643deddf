#include "agent/sinks/recent.h"

#include "agent/sinks/identity.h"
#include "platform/os/clock.h"
#include "pprof/model.h"

#include <errno.h>
#include <sys/param.h>

/* Only copies, so that the slow work of decoding does not hold up the journal. */
static int copy_recent(struct sink *sink, enum event event, int64_t since_ns,
		       struct chunk_queue *older, struct bundle *newest, struct error *error)
{
	const struct windows *windows = sink->state;
	bool has_times = sink->recording->options.sampling.keeps_times;
	int err = 0;

	pthread_mutex_lock(&sink->lock);
	sink_gather(sink);
	if (!history_since(&windows->history[event], since_ns, has_times, older))
		err = error_set(error, ENOMEM, "out of memory for the recent past");
	else if (sink->held.profiles[event])
		err = bundle_add(newest, event, sink->held.profiles[event], error);
	pthread_mutex_unlock(&sink->lock);
	return err;
}

int recent_profile(struct recording *recording, enum event event, uint64_t span_ns,
		   struct profile **profile, struct error *error)
{
	uint64_t now = clock_ns(CLOCK_REALTIME);
	struct time_range span = { (int64_t)(now - MIN(now, span_ns)), INT64_MAX };
	struct chunk_queue older = { 0 };
	struct bundle newest = { 0 }, all = { 0 };
	int err = copy_recent(&recording->sinks[SINK_WINDOWS], event, span.from_ns, &older, &newest,
			      error);

	for (const struct chunk *chunk = older.oldest; chunk && !err; chunk = chunk->next)
		err = chunk_decode_onto(&all.profiles[event], chunk->bytes, chunk->size,
					PROFILE_LIMIT_BYTES, error);
	err = err ?: bundle_add_all(&all, &newest, error);
	if (!err && !all.profiles[event])
		err = error_set(error, ENODATA, "no %s profile is being kept", event_name(event));
	if (!err) {
		*profile = profile_copy_part(all.profiles[event],
					     &(struct profile_part){ .time_range = &span });
		if (*profile)
			identity_describe(*profile, &recording->options);
		else
			err = profile_explain(-ENOMEM, error);
	}
	chunk_queue_clear(&older);
	bundle_clear(&newest);
	bundle_clear(&all);
	return err;
}
