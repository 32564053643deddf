/* wire.h - the messages that carry requests and samples: between the command and a process, from a
 * process to `sigwalk record`, and in a journal. Context: thread.
 *
 * A client sends one request. What comes back is batches: any number of WIRE_PROFILE messages, then
 * WIRE_OK or WIRE_ERROR with a text. New types go at the end; a peer refuses those it lacks. */
#pragma once

#include "platform/base/writer.h"
#include "platform/os/descriptors.h"
#include "pprof/bundle.h"

enum wire_type {
	WIRE_START = 1, /* options; answered by the recording's id */
	WIRE_STOP,	/* answered by the recording, and the files that the process wrote */
	WIRE_DUMP,	/* a span of time, or nothing for the recording so far */
	WIRE_STATUS,	/* answered by lines of "name value" */
	WIRE_RECORD,	/* options; answered by batches until either side closes */
	WIRE_FLUSH,	/* answered once `sigwalk record` has all samples so far */
	WIRE_HELLO,	/* as WIRE_JOIN, from version 0.1: one batch follows, and is answered */
	WIRE_PROFILE,	/* pprof */
	WIRE_OK,
	WIRE_ERROR,
	WIRE_STOP_ONE, /* an id */
	WIRE_DUMP_ONE, /* an id, a space, and the text of WIRE_DUMP */
	/* To `sigwalk record`, which answers neither. Each starts with its secret and a space. */
	WIRE_JOIN, /* the process's name; batches follow */
	WIRE_LOG,  /* a line */
};

/* The text of a batch that goes to `sigwalk record`. */
#define WIRE_SLICE "slice"
#define WIRE_LAST "last"
#define WIRE_TIME_UP "time-up" /* the last, though the process runs on */

/* Starts the answer to a type that the peer lacks. */
#define WIRE_UNKNOWN_REQUEST "unknown request"

enum {
	WIRE_VERSION = 1,
	WIRE_MAX_TEXT = 128 << 10,
	WIRE_MAX_PROFILE = 256 << 20,
};

/* Little-endian, like every machine that sigwalk runs on. The body follows. */
struct wire_header {
	uint16_t version;
	uint8_t type, event;
	uint32_t size;
};

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "headers are written as they are");

void wire_put(struct writer *out, enum wire_type type, enum event event, const void *body,
	      size_t size);
/* `bundle` may be NULL. */
int wire_put_batch(struct writer *out, const struct bundle *bundle, const char *text,
		   struct error *error);

/* `files` may be NULL. */
int wire_send(int socket, enum wire_type type, const char *text,
	      const struct descriptor_list *files, struct error *error);
int wire_send_batch(int socket, const struct bundle *bundle, const char *text, struct error *error);

/* Whether so much of a message has come that wire_receive has no idle peer to wait for. */
bool wire_has_request(int socket);

/* Receives anything but a profile. The caller frees `*text`, and closes `files`, which may be NULL.
 * -ECONNRESET if the peer has gone. */
int wire_receive(int socket, enum wire_type *type, char **text, struct descriptor_list *files,
		 struct error *error);

/* Adds a batch's profiles to `bundle` and hands over its text, to be freed; either may be NULL.
 * The peer's own error gives -EREMOTEIO. */
int wire_receive_batch(int socket, struct bundle *bundle, char **text, struct error *error);
