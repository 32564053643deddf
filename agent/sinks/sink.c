#include "agent/sinks/sink.h"

#include "platform/base/text.h"
#include "platform/os/log.h"
#include "platform/os/thread.h"

_Static_assert((int)SINK_PLACES <= (int)SUBSCRIPTION_QUEUES, "each sink has a queue");

bool sink_rest(struct sink *sink, uint64_t deadline_ns)
{
	return !thread_wait_for_flag(&sink->recording->subscription.is_over, deadline_ns);
}

void sink_gather(struct sink *sink)
{
	struct bundle slices = stream_take(&sink->recording->subscription, sink->queue);
	struct error error;

	if (bundle_adopt_all(&sink->held, slices, &error))
		log_line("the recording is incomplete: %s", error.text);
}

struct bundle sink_take(struct sink *sink)
{
	pthread_mutex_lock(&sink->lock);
	sink_gather(sink);

	struct bundle taken = sink->held;

	sink->held = (struct bundle){ 0 };
	pthread_mutex_unlock(&sink->lock);
	return taken;
}

int sink_copy(struct sink *sink, struct bundle *copy, struct error *error)
{
	stream_collect(&sink->recording->subscription);
	pthread_mutex_lock(&sink->lock);
	sink_gather(sink);

	int err = bundle_add_all(copy, &sink->held, error);

	pthread_mutex_unlock(&sink->lock);
	return err;
}

void sink_detach(struct sink *sink)
{
	sink->queue->events = 0;

	struct bundle rest = sink_take(sink);

	bundle_clear(&rest);
}

void sink_print_field(struct writer *out, const char *name, const char *value)
{
	writer_printf(out, "%s ", name);
	text_escape(out, value, '\0');
	writer_byte(out, '\n');
}
