/* wire.h - the messages between the command line and a profiled process. Context: thread.
 *
 * A client sends one request. What comes back is batches: any number of WIRE_PROFILE messages, then
 * WIRE_OK or WIRE_ERROR with a text. */
#pragma once

#include "base/fd.h"
#include "control/bundle.h"

enum wire_type {
	WIRE_START = 1, /* options; answered by an empty batch */
	WIRE_STOP,	/* answered by the recording, and the files that the process wrote */
	WIRE_DUMP,	/* a span of time, or nothing for the recording so far */
	WIRE_STATUS,	/* answered by lines of "name value" */
	WIRE_RECORD,	/* options; answered by batches until either side closes */
	WIRE_FLUSH,	/* answered once `sigwalk record` has all samples so far */
	WIRE_HELLO,	/* to `sigwalk record`: its secret; a batch follows */
	WIRE_PROFILE,	/* pprof */
	WIRE_OK,
	WIRE_ERROR,
};

/* The text of the batch that follows WIRE_HELLO. */
#define WIRE_SLICE "slice"
#define WIRE_LAST "last"
#define WIRE_TIME_UP "time-up" /* the last, though the process runs on */

enum {
	WIRE_VERSION = 1,
	WIRE_MAX_TEXT = 128 << 10,
	WIRE_MAX_PROFILE = 256 << 20,
};

/* In the machine's byte order; the body follows. */
struct wire_header {
	uint16_t version;
	uint8_t type, event;
	uint32_t size;
};

int wire_send(const struct fd *socket, enum wire_type type, const char *text, struct error *error);

/* `bundle` may be NULL. */
int wire_send_batch(const struct fd *socket, const struct bundle *bundle, const char *text,
		    struct error *error);

/* Receives anything but a profile. The caller frees `*text`. -ECONNRESET if the peer has gone. */
int wire_receive(const struct fd *socket, enum wire_type *type, char **text, struct error *error);

/* Adds a batch's profiles to `bundle` and hands over its text, to be freed; either may be NULL.
 * The peer's own error gives -EREMOTEIO. */
int wire_receive_batch(const struct fd *socket, struct bundle *bundle, char **text,
		       struct error *error);
