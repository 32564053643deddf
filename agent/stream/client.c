#include "agent/stream/client.h"

#include "platform/os/clock.h"

#include <poll.h>
#include <sys/param.h>

#define WATCH_NS (100 * MILLISECOND)

int client_recording_start(struct client_recording *recording, struct stream *stream,
			   struct error *error)
{
	struct subscription *subscription = &recording->subscription;

	recording->cursor.events = subscription->wants.events;
	subscription->cursors[0] = &recording->cursor;
	return stream_subscribe(stream, subscription, error);
}

/* Its end must be seen at once, and the consumer may not share this thread's descriptors. */
bool client_recording_goes_on(struct client_recording *recording, int socket, uint64_t wait_ns)
{
	struct pollfd client = { .fd = socket, .events = POLLRDHUP };
	uint64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + wait_ns;

	for (uint64_t now_ns; poll(&client, 1, 0) <= 0;) {
		if ((now_ns = clock_ns(CLOCK_MONOTONIC)) >= deadline_ns)
			return true;
		if (thread_wait_for_flag(&recording->subscription.is_over,
					 MIN(deadline_ns, now_ns + WATCH_NS)))
			break;
	}
	stream_unsubscribe(&recording->subscription);
	return false;
}

void client_recording_close(struct client_recording *recording)
{
	stream_unsubscribe(&recording->subscription);
	cursor_close(&recording->cursor);
}
