#include "agent/stream/client.h"

#include "platform/os/clock.h"
#include "platform/os/descriptors.h"

#include <poll.h>
#include <sys/eventfd.h>

int client_recording_start(struct client_recording *recording, struct stream *stream,
			   struct error *error)
{
	struct subscription *subscription = &recording->subscription;

	recording->end_event = eventfd(0, EFD_CLOEXEC);
	if (recording->end_event < 0)
		return error_from_errno(error, "cannot start recording");
	recording->cursor.events = subscription->wants.events;
	subscription->cursors[0] = &recording->cursor;
	subscription->end_event = &recording->end_event;

	int err = stream_subscribe(stream, subscription, error);

	if (err)
		descriptors_close(&recording->end_event);
	return err;
}

bool client_recording_goes_on(struct client_recording *recording, int socket, uint64_t wait_ns)
{
	struct pollfd ends[] = { { .fd = socket, .events = POLLRDHUP },
				 { .fd = recording->end_event, .events = POLLIN } };

	if (poll(ends, 2, (int)(wait_ns / MILLISECOND)) <= 0)
		return true;
	stream_unsubscribe(&recording->subscription);
	return false;
}

void client_recording_close(struct client_recording *recording)
{
	stream_unsubscribe(&recording->subscription);
	cursor_close(&recording->cursor);
	descriptors_close(&recording->end_event);
}
