/* client.h - a recording that lasts while its client stays connected, as a scrape and `record -p`
 * do. Context: the client's thread. */
#pragma once

#include "agent/stream/stream.h"

/* The caller sets the subscription's wants and duration, and zeroes the rest. */
struct client_recording {
	struct subscription subscription;
	struct cursor cursor;
};

/* On success, client_recording_close must follow. */
int client_recording_start(struct client_recording *recording, struct stream *stream,
			   struct error *error);

/* Waits for a while. False, once it has ended the recording, if that was over or the client has
 * closed its half of the socket. */
bool client_recording_goes_on(struct client_recording *recording, int socket, uint64_t wait_ns);

void client_recording_close(struct client_recording *recording);
