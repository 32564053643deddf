#include "control/wire.h"

#include "pprof/codec.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

static int transfer(const struct fd *socket, bool sending, char *bytes, size_t size,
		    struct error *error)
{
	while (size > 0) {
		ssize_t done = sending ? send(fd_get(socket), bytes, size, MSG_NOSIGNAL)
				       : recv(fd_get(socket), bytes, size, 0);

		if (done > 0) {
			bytes += done;
			size -= (size_t)done;
		} else if (done == 0 || errno == EPIPE || errno == ECONNRESET) {
			return error_set(error, ECONNRESET, "the process closed the connection");
		} else if (errno == EAGAIN) {
			return error_set(error, ETIMEDOUT, "the process does not answer");
		} else if (errno != EINTR) {
			return error_from_errno(error, "the control channel failed");
		}
	}
	return 0;
}

static int send_message(const struct fd *socket, enum wire_type type, enum event event,
			const char *body, size_t size, struct error *error)
{
	struct wire_header header = { WIRE_VERSION, type, event, (uint32_t)size };
	int err = transfer(socket, true, (char *)&header, sizeof(header), error);

	return err ? err : transfer(socket, true, (char *)body, size, error);
}

int wire_send(const struct fd *socket, enum wire_type type, const char *text, struct error *error)
{
	return send_message(socket, type, 0, text, strlen(text), error);
}

static int send_profile(const struct fd *socket, enum event event, const struct profile *profile,
			struct error *error)
{
	struct writer out = { 0 };
	int err = pprof_write(profile, &out, false, error)
			  ?: send_message(socket, WIRE_PROFILE, event, out.bytes, out.size, error);

	writer_close(&out);
	return err;
}

int wire_send_batch(const struct fd *socket, const struct bundle *bundle, const char *text,
		    struct error *error)
{
	int err = 0;

	for (enum event event = 0; bundle && !err && event < EVENT_COUNT; event++)
		if (bundle->profiles[event])
			err = send_profile(socket, event, bundle->profiles[event], error);
	return err ? err : wire_send(socket, WIRE_OK, text, error);
}

static int refuse_malformed(struct error *error)
{
	return error_set(error, EPROTO, "a malformed message came over the control channel");
}

/* Returns the body with a terminator added, or NULL with `*err` set. */
static char *receive_message(const struct fd *socket, size_t profile_limit,
			     struct wire_header *header, int *err, struct error *error)
{
	*err = transfer(socket, false, (char *)header, sizeof(*header), error);
	if (*err)
		return NULL;
	if (header->version != WIRE_VERSION) {
		*err = error_set(error, EPROTO,
				 "the command and the library are different versions of sigwalk");
		return NULL;
	}
	if (header->event >= EVENT_COUNT ||
	    header->size > (header->type == WIRE_PROFILE ? profile_limit : WIRE_MAX_TEXT)) {
		*err = refuse_malformed(error);
		return NULL;
	}

	char *body = malloc((size_t)header->size + 1);

	*err = body ? transfer(socket, false, body, header->size, error)
		    : error_set(error, ENOMEM, "out of memory for a message");
	if (*err || !body) {
		free(body);
		return NULL;
	}
	body[header->size] = '\0';
	return body;
}

int wire_receive(const struct fd *socket, enum wire_type *type, char **text, struct error *error)
{
	struct wire_header header = { 0 };
	int err;

	*text = receive_message(socket, 0, &header, &err, error);
	*type = header.type;
	return err;
}

static int add_profile(struct bundle *bundle, const struct wire_header *header, const char *body,
		       struct error *error)
{
	struct profile *slice;
	int err = pprof_read(body, header->size, &slice, error);

	if (err)
		return err;
	err = bundle_add(bundle, header->event, slice, error);
	profile_free(slice);
	return err;
}

int wire_receive_batch(const struct fd *socket, struct bundle *bundle, char **text,
		       struct error *error)
{
	struct wire_header header = { 0 };
	int err = 0;

	while (!err && header.type != WIRE_OK) {
		char *body = receive_message(socket, WIRE_MAX_PROFILE, &header, &err, error);

		if (!body)
			break;
		if (header.type == WIRE_OK && text) {
			*text = body;
			break;
		}
		if (header.type == WIRE_PROFILE && bundle)
			err = add_profile(bundle, &header, body, error);
		else if (header.type == WIRE_ERROR)
			err = error_set(error, EREMOTEIO, "%s", body);
		else if (header.type != WIRE_OK)
			err = refuse_malformed(error);
		free(body);
	}
	return err;
}
