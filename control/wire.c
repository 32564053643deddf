#include "control/wire.h"

#include "pprof/codec.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

union control_data {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(DESCRIPTOR_LIST_SIZE * sizeof(int))];
};

/* For a transfer that returned `done`. Zero if it is to be tried again. */
static int explain_failure(ssize_t done, struct error *error)
{
	if (done == 0 || errno == EPIPE || errno == ECONNRESET)
		return error_set(error, ECONNRESET, "the process closed the connection");
	if (errno == EAGAIN)
		return error_set(error, ETIMEDOUT, "the process does not answer");
	return errno == EINTR ? 0 : error_from_errno(error, "the control channel failed");
}

/* The files go with the first byte. */
static int send_all(int socket, const struct writer *out, const struct descriptor_list *files,
		    struct error *error)
{
	union control_data data = { .header = { .cmsg_level = SOL_SOCKET,
						.cmsg_type = SCM_RIGHTS } };
	struct iovec rest = { out->bytes, out->size };
	struct msghdr message = { .msg_iov = &rest, .msg_iovlen = 1, .msg_control = &data };
	int err = out->err ? error_set(error, ENOMEM, "out of memory for a message") : 0;

	if (files && files->count) {
		data.header.cmsg_len = CMSG_LEN(files->count * sizeof(int));
		memcpy(CMSG_DATA(&data.header), files->fds, files->count * sizeof(int));
		message.msg_controllen = CMSG_SPACE(files->count * sizeof(int));
	}
	while (!err && rest.iov_len > 0) {
		ssize_t done = sendmsg(socket, &message, MSG_NOSIGNAL);

		if (done <= 0) {
			err = explain_failure(done, error);
			continue;
		}
		rest = (struct iovec){ (char *)rest.iov_base + done, rest.iov_len - (size_t)done };
		message.msg_controllen = 0;
	}
	return err;
}

/* With no room for them, the kernel closes whatever files come. */
static int receive_all(int socket, void *bytes, size_t size, struct descriptor_list *files,
		       struct error *error)
{
	int err = 0;

	for (struct iovec rest = { bytes, size }; !err && rest.iov_len > 0;) {
		union control_data data;
		struct msghdr message = { .msg_iov = &rest,
					  .msg_iovlen = 1,
					  .msg_control = &data,
					  .msg_controllen =
						  files && !files->count ? sizeof(data) : 0 };
		ssize_t done = recvmsg(socket, &message, MSG_CMSG_CLOEXEC);

		if (done <= 0) {
			err = explain_failure(done, error);
			continue;
		}
		rest = (struct iovec){ (char *)rest.iov_base + done, rest.iov_len - (size_t)done };
		if (files && CMSG_FIRSTHDR(&message) && data.header.cmsg_type == SCM_RIGHTS) {
			files->count = (data.header.cmsg_len - CMSG_LEN(0)) / sizeof(int);
			memcpy(files->fds, CMSG_DATA(&data.header), files->count * sizeof(int));
		}
	}
	return err;
}

void wire_put(struct writer *out, enum wire_type type, enum event event, const void *body,
	      size_t size)
{
	struct wire_header header = { WIRE_VERSION, type, event, (uint32_t)size };

	writer_put(out, &header, sizeof(header));
	writer_put(out, body, size);
}

int wire_put_batch(struct writer *out, const struct bundle *bundle, const char *text,
		   struct error *error)
{
	struct writer pprof = { 0 };
	int err = 0;

	for (enum event event = 0; bundle && !err && event < EVENT_COUNT; event++) {
		if (!bundle->profiles[event])
			continue;
		err = pprof_write(bundle->profiles[event], writer_rewind(&pprof), false, error);
		wire_put(out, WIRE_PROFILE, event, pprof.bytes, pprof.size);
	}
	writer_close(&pprof);
	wire_put(out, WIRE_OK, 0, text, strlen(text));
	return err || !out->err ? err : error_set(error, ENOMEM, "out of memory for a message");
}

int wire_send(int socket, enum wire_type type, const char *text,
	      const struct descriptor_list *files, struct error *error)
{
	struct writer out = { 0 };

	wire_put(&out, type, 0, text, strlen(text));

	int err = send_all(socket, &out, files, error);

	writer_close(&out);
	return err;
}

int wire_send_batch(int socket, const struct bundle *bundle, const char *text, struct error *error)
{
	struct writer out = { 0 };
	int err = wire_put_batch(&out, bundle, text, error) ?: send_all(socket, &out, NULL, error);

	writer_close(&out);
	return err;
}

bool wire_has_request(int socket)
{
	struct wire_header header;
	int waiting = 0;

	return recv(socket, &header, sizeof(header), MSG_PEEK | MSG_DONTWAIT) == sizeof(header) &&
	       (header.version != WIRE_VERSION || header.size > WIRE_MAX_TEXT ||
		(ioctl(socket, FIONREAD, &waiting) == 0 &&
		 (size_t)waiting >= sizeof(header) + header.size));
}

static int refuse_malformed(struct error *error)
{
	return error_set(error, EPROTO, "a malformed message came over the control channel");
}

/* Returns the body with a terminator added, or NULL with `*err` set. */
static char *receive_message(int socket, size_t profile_limit, struct wire_header *header,
			     struct descriptor_list *files, int *err, struct error *error)
{
	*err = receive_all(socket, header, sizeof(*header), files, error);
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

	*err = body ? receive_all(socket, body, header->size, NULL, error)
		    : error_set(error, ENOMEM, "out of memory for a message");
	if (*err || !body) {
		free(body);
		return NULL;
	}
	body[header->size] = '\0';
	return body;
}

int wire_receive(int socket, enum wire_type *type, char **text, struct descriptor_list *files,
		 struct error *error)
{
	struct wire_header header = { 0 };
	int err;

	*text = receive_message(socket, 0, &header, files, &err, error);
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
	/* A copy, which also checks its sample types. */
	err = bundle_add(bundle, header->event, slice, error);
	profile_free(slice);
	return err;
}

int wire_receive_batch(int socket, struct bundle *bundle, char **text, struct error *error)
{
	struct wire_header header = { 0 };
	int err = 0;

	while (!err && header.type != WIRE_OK) {
		char *body = receive_message(socket, WIRE_MAX_PROFILE, &header, NULL, &err, error);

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
