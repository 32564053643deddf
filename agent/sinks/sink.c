#include "agent/sinks/sink.h"

#include "platform/base/text.h"
#include "platform/os/clock.h"
#include "platform/os/log.h"
#include "platform/os/thread.h"

bool sink_wait(struct sink *sink, uint64_t deadline_ns)
{
	if (!sink->cursor.has_end)
		thread_wait(&sink->cursor.wake, deadline_ns);
	return !sink->cursor.has_end ||
	       !thread_wait_for_flag(&sink->recording->subscription.is_over, THREAD_FOR_EVER);
}

bool sink_rest(struct sink *sink, uint64_t deadline_ns)
{
	while (sink_wait(sink, deadline_ns)) {
		if (sink->cursor.is_behind)
			cursor_gather(&sink->cursor);
		if (clock_ns(CLOCK_MONOTONIC) >= deadline_ns)
			return true;
	}
	return false;
}

void sink_gather(struct sink *sink)
{
	struct bundle newest;
	struct error error;

	stream_flush(&sink->recording->subscription);
	if (!sink->cursor.takes_foreign && atomic_exchange(&sink->recording->drops_held, false))
		bundle_clear(&sink->held);

	int err = cursor_take(&sink->cursor, &newest, &error);

	if (bundle_adopt_all(&sink->held, newest, &error) || err)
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
	cursor_close(&sink->cursor);
	pthread_mutex_lock(&sink->lock);
	bundle_clear(&sink->held);
	pthread_mutex_unlock(&sink->lock);
}

void sink_print_field(struct writer *out, const char *name, const char *value)
{
	writer_printf(out, "%s ", name);
	text_escape(out, value, '\0');
	writer_byte(out, '\n');
}
