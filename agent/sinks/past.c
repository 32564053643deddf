#include "agent/sinks/past.h"

#include "agent/sinks/identity.h"
#include "platform/os/clock.h"

#include <errno.h>
#include <sys/param.h>

int past_read(struct recording *recording, unsigned events, uint64_t last_ns, struct bundle *bundle,
	      struct error *error)
{
	struct subscription *subscription = &recording->subscription;
	struct cursor cursor = { events, .takes_foreign = true,
				 .builder.keeps_times = subscription->wants.keeps_times };
	uint64_t now_ns = clock_ns(CLOCK_REALTIME);

	stream_flush(subscription);
	if (!cursor_open_past(&cursor, &subscription->stream->consumer.log,
			      MAX(now_ns - MIN(now_ns, last_ns), recording->past_from_ns),
			      subscription->is_over ? &subscription->end : NULL))
		return error_set(error, ENODATA,
				 "recording %u has ended, and its past is no longer kept",
				 recording->id);

	int err = cursor_take(&cursor, bundle, error);

	cursor_close(&cursor);
	for (enum event event = 0; event < EVENT_COUNT; event++)
		if (bundle->profiles[event])
			identity_describe(bundle->profiles[event], &recording->options);
	return err;
}
