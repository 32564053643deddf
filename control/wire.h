/* wire.h - the messages that carry requests and samples: between the command and a process, and
 * from a process to `sigwalk record`. Context: thread.
 *
 * A client sends one request. What comes back is replies: any number of WIRE_PROFILE and WIRE_ROWS
 * messages, then WIRE_OK or WIRE_ERROR with a text. */
#pragma once

#include "consumer/log/cursor.h"
#include "platform/os/descriptors.h"

/* Both ends must be of one version. So that each can learn the other's, the header, WIRE_STATUS
 * with its first line, WIRE_OK and WIRE_ERROR never change, and no number gets another meaning. */
enum wire_type {
	WIRE_START = 1,	  /* options; answered by the recording's id */
	WIRE_STATUS = 4,  /* answered by lines of "name value", the first of which is the version */
	WIRE_FLUSH = 6,	  /* answered once `sigwalk record` has all samples so far */
	WIRE_PROFILE = 8, /* pprof */
	WIRE_OK,
	WIRE_ERROR,
	/* To `sigwalk record` or a tree's owner, unanswered. Each starts with its secret and a
	 * space. */
	WIRE_LOG = 14, /* a line */
	WIRE_JOIN,     /* the sender's version, a space and its name; replies follow */

	WIRE_ROWS,   /* a batch, which goes on from the earlier ones of the connection */
	WIRE_RECORD, /* options; answered by replies until one says that it is the last */
	/* These have an id, or 0 for the newest, a space, and how many nanoseconds of the past. */
	WIRE_DUMP,
	WIRE_STOP,   /* answered by the samples, the id, a space and the files that were written */
	WIRE_FORGET, /* the client has what a stop gave it */

	WIRE_SUM,	 /* to a tree's owner, in place of WIRE_PROFILE: a struct wire_sum */
	WIRE_NEEDS_LIBC, /* as WIRE_ERROR, for a request that may work after an attach */
};

struct wire_sum {
	uint64_t count, amount;
};

/* The one byte that `sigwalk record` ever sends: it has merged what came before its cut-off. */
#define WIRE_MERGED "m"

/* The text of a reply with a recording's newest samples. */
#define WIRE_MORE "more"
#define WIRE_LAST "last"
#define WIRE_TIME_UP "time-up" /* the last, though the process runs on */

enum {
	WIRE_VERSION = 1,
	WIRE_MAX_TEXT = 128 << 10,
	WIRE_MAX_SAMPLES = 256 << 20,
};

/* Little-endian, like every machine that sigwalk runs on. The body follows. */
struct wire_header {
	uint16_t version;
	uint8_t type, event;
	uint32_t size;
};

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "headers are written as they are");

struct wire_message {
	enum wire_type type;
	enum event event;
	char *body; /* with a terminator added; the receiver frees it */
	size_t size;
};

/* These two append a message, and a whole reply. A failure shows in `out`. */
void wire_put_text(struct writer *out, enum wire_type type, const char *text);
/* What is new to the cursor, as cursor_encode. With `only_sums` it has no WIRE_PROFILE. */
struct log_mark wire_put_rows(struct writer *out, struct cursor *cursor,
			      struct batch_encoder *encoder, bool only_sums, const char *text);

/* `files` may be NULL, and so may `bundle`. */
int wire_send_all(int socket, const struct writer *out, const struct descriptor_list *files,
		  struct error *error);
int wire_send(int socket, enum wire_type type, const char *text,
	      const struct descriptor_list *files, struct error *error);
int wire_send_reply(int socket, const struct bundle *bundle, const char *text, struct error *error);

/* Whether so much of a message has come that wire_receive has no idle peer to wait for. */
bool wire_has_request(int socket);

/* Receives a text, or with `takes_samples` any message. The caller closes `files`, which may be
 * NULL. -ECONNRESET if the peer has gone. */
int wire_receive(int socket, bool takes_samples, struct wire_message *message,
		 struct descriptor_list *files, struct error *error);
/* Adds the samples of any message but WIRE_OK. The peer's own error gives -EREMOTEIO, or
 * -RUNTIME_NO_LIBC. */
int wire_decode(struct batch_decoder *decoder, const struct wire_message *message,
		struct error *error);
/* Both, for a whole reply. `text` gets its text, to be freed. */
int wire_receive_reply(int socket, struct batch_decoder *decoder, char **text, struct error *error);
