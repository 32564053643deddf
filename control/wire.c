#include "control/wire.h"

#include "platform/os/runtime.h"
#include "pprof/codec.h"
#include "pprof/model.h"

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
int wire_send_all(int socket, const struct writer *out, const struct descriptor_list *files,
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

static void put(struct writer *out, enum wire_type type, enum event event, const void *body,
		size_t size)
{
	struct wire_header header = { WIRE_VERSION, type, event, (uint32_t)size };

	writer_put(out, &header, sizeof(header));
	writer_put(out, body, size);
}

void wire_put_text(struct writer *out, enum wire_type type, const char *text)
{
	put(out, type, 0, text, strlen(text));
}

static void put_profiles(struct writer *out, const struct bundle *bundle)
{
	struct writer pprof = { 0 };
	struct error unused;

	for (enum event event = 0; bundle && !out->err && event < EVENT_COUNT; event++) {
		if (!bundle->profiles[event])
			continue;
		out->err =
			pprof_write(bundle->profiles[event], writer_rewind(&pprof), false, &unused);
		put(out, WIRE_PROFILE, event, pprof.bytes, pprof.size);
	}
	writer_close(&pprof);
}

static void put_sums(struct writer *out, const struct bundle *bundle)
{
	for (enum event event = 0; event < EVENT_COUNT; event++) {
		const struct profile *profile = bundle->profiles[event];

		if (profile && profile->magnitudes[0])
			put(out, WIRE_SUM, event,
			    &(struct wire_sum){ profile->magnitudes[0],
						profile->magnitudes[EVENT_MAIN_TYPE] },
			    sizeof(struct wire_sum));
	}
}

struct log_mark wire_put_rows(struct writer *out, struct cursor *cursor,
			      struct batch_encoder *encoder, bool only_sums, const char *text)
{
	struct batch_encoder *encoders[EVENT_COUNT];
	struct bundle summed;

	for (enum event event = 0; event < EVENT_COUNT; event++)
		encoders[event] = encoder;

	struct log_mark end = cursor_encode(cursor, encoders, &summed);

	(only_sums ? put_sums : put_profiles)(out, &summed);
	bundle_clear(&summed);
	put(out, WIRE_ROWS, 0, encoder->out.bytes, encoder->out.size);
	wire_put_text(out, WIRE_OK, text);
	out->err = out->err ?: encoder->out.err;
	return end;
}

int wire_send(int socket, enum wire_type type, const char *text,
	      const struct descriptor_list *files, struct error *error)
{
	struct writer out = { 0 };

	wire_put_text(&out, type, text);

	int err = wire_send_all(socket, &out, files, error);

	writer_close(&out);
	return err;
}

int wire_send_reply(int socket, const struct bundle *bundle, const char *text, struct error *error)
{
	struct writer out = { 0 };

	put_profiles(&out, bundle);
	wire_put_text(&out, WIRE_OK, text);

	int err = wire_send_all(socket, &out, NULL, error);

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

int wire_receive(int socket, bool takes_samples, struct wire_message *message,
		 struct descriptor_list *files, struct error *error)
{
	struct wire_header header = { 0 };
	int err = receive_all(socket, &header, sizeof(header), files, error);
	bool has_samples = header.type == WIRE_PROFILE || header.type == WIRE_ROWS;

	*message = (struct wire_message){ header.type, header.event, .size = header.size };
	if (err)
		return err;
	if (header.version != WIRE_VERSION || header.event >= EVENT_COUNT ||
	    header.size > (has_samples && takes_samples ? WIRE_MAX_SAMPLES : WIRE_MAX_TEXT))
		return refuse_malformed(error);
	message->body = malloc(message->size + 1);
	if (!message->body)
		return error_set(error, ENOMEM, "out of memory for a message");
	message->body[message->size] = '\0';
	return receive_all(socket, message->body, message->size, NULL, error);
}

int wire_decode(struct batch_decoder *decoder, const struct wire_message *message,
		struct error *error)
{
	struct profile *profile;

	if (message->type == WIRE_ERROR || message->type == WIRE_NEEDS_LIBC)
		return error_set(error, message->type == WIRE_ERROR ? EREMOTEIO : RUNTIME_NO_LIBC,
				 "%s", message->body);
	if (message->type == WIRE_ROWS)
		return batch_decode(decoder, message->body, message->size, error);
	if (message->type != WIRE_PROFILE)
		return refuse_malformed(error);
	return pprof_read(message->body, message->size, &profile, error)
		       ?: builder_adopt(&decoder->builder, message->event, profile, error);
}

int wire_receive_reply(int socket, struct batch_decoder *decoder, char **text, struct error *error)
{
	for (;;) {
		struct wire_message message;
		int err = wire_receive(socket, true, &message, NULL, error);

		if (!err && message.type == WIRE_OK) {
			*text = message.body;
			return 0;
		}
		err = err ?: wire_decode(decoder, &message, error);
		free(message.body);
		if (err)
			return err;
	}
}
