#include "agent/engine/request.h"

#include "agent/engine/status.h"
#include "agent/engine/unwinder.h"
#include "agent/sinks/file.h"
#include "agent/sinks/uplink.h"
#include "agent/stream/client.h"
#include "control/channel.h"
#include "control/file_rights.h"
#include "control/wire.h"
#include "platform/os/libc.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

struct request {
	struct engine *engine;
	int socket;
	const char *text;
	struct descriptor_list files;
	struct error error;
};

static int parse_options(struct request *request, struct options *options)
{
	options_init(options);
	return options_parse(options, request->text, &request->error)
		       ?: options_finish(options, &request->error);
}

static int reply(struct request *request, struct bundle *bundle, const char *text)
{
	int err = wire_send_reply(request->socket, bundle, text, &request->error);

	if (bundle)
		bundle_clear(bundle);
	return err;
}

static int serve_start(struct request *request)
{
	struct ucred peer = channel_peer(request->socket);
	struct options options;
	char text[16] = "";
	unsigned id = 0;
	int err = parse_options(request, &options);

	/* Those are for a program's own descendants. */
	options.first_pid = 0;
	*options.collector = *options.tree = '\0';
	err = err ?: file_rights_check(&options, &peer, &request->files, &request->error);
	descriptors_close_list(&request->files);
	if (!err)
		unwinder_load(0);
	err = err ?: engine_start(request->engine, &options, &id, &request->error);
	if (id)
		snprintf(text, sizeof(text), "%u", id);
	return err ?: reply(request, NULL, text);
}

/* The recording keeps its samples until the client says that it has them. */
static int serve_stop(struct request *request, struct recording *recording, uint64_t last_ns)
{
	struct bundle bundle = { 0 };
	struct error lack;
	const char *files;
	char text[sizeof(((struct file_result *)NULL)->files) + 16];
	int err = recording_stop(recording, &files, &request->error);
	bool has_own_samples = recording->sinks[SINK_FILE].recording;

	if ((has_own_samples || last_ns) &&
	    recording_dump(recording, has_own_samples ? 0 : last_ns, &bundle, &lack) == -ENOMEM) {
		bundle_clear(&bundle);
		return error_set(&request->error, ENOMEM, "%s", lack.text);
	}
	/* What the process could not write, the client still can. */
	if (err && !bundle_events(&bundle))
		return err;
	if (err)
		log_line("%s", request->error.text);
	snprintf(text, sizeof(text), "%u %s", recording->id, files);
	return reply(request, &bundle, text);
}

static int serve_dump(struct request *request, struct recording *recording, uint64_t last_ns)
{
	struct bundle bundle = { 0 };
	int err = recording_dump(recording, last_ns, &bundle, &request->error);

	if (!err)
		return reply(request, &bundle, "");
	bundle_clear(&bundle);
	return err;
}

static int serve_about_recording(struct request *request, enum wire_type type)
{
	char *rest;
	unsigned id = (unsigned)strtoul(request->text, &rest, 10);
	uint64_t last_ns = strtoull(rest, &rest, 10);
	struct recording *recording =
		engine_find(request->engine, id, type == WIRE_DUMP ? last_ns : 0, &request->error);

	if (!recording)
		return -ENOENT;
	if (strtoul(rest, NULL, 10))
		stream_collect_anyway(&recording->subscription);
	if (type == WIRE_FORGET && recording->is_stopped)
		engine_forget(request->engine, recording);

	int err = type == WIRE_STOP   ? serve_stop(request, recording, last_ns)
		  : type == WIRE_DUMP ? serve_dump(request, recording, last_ns)
				      : 0;

	recording_release(recording);
	return type == WIRE_FORGET ? reply(request, NULL, "") : err;
}

static int serve_status(struct request *request)
{
	struct writer out = { 0 };

	status_print(request->engine, &out);

	const char *text = writer_string(&out);
	int err = out.err ? error_set(&request->error, ENOMEM, "out of memory for the status")
			  : reply(request, NULL, text);

	writer_close(&out);
	return err;
}

/* The client gets rows as they come, so it has a profile however this process ends. */
static int serve_record(struct request *request)
{
	struct stream *stream = &request->engine->stream;
	struct client_recording recording = { 0 };
	struct batch_encoder encoder = { 0 };
	struct writer out = { 0 };
	struct options options;
	int err = parse_options(request, &options);

	if (err)
		return err;
	unwinder_load(0);
	recording.subscription.wants = options.sampling;
	recording.subscription.duration_ns = options.duration_ns;
	err = client_recording_start(&recording, stream, &request->error);
	if (err)
		return err;
	err = reply(request, NULL, "");
	for (bool goes_on = true; !err && goes_on;) {
		goes_on = client_recording_goes_on(&recording, request->socket,
						   uplink_pause(&recording.subscription));
		stream_flush(&recording.subscription);

		struct log_mark end =
			wire_put_rows(writer_rewind(&out), &recording.cursor, &encoder, false,
				      goes_on ? WIRE_MORE : WIRE_LAST);

		cursor_skip_to(&recording.cursor, &end);
		err = wire_send_all(request->socket, &out, NULL, &request->error);
	}
	client_recording_close(&recording);
	batch_encoder_clear(&encoder);
	writer_close(&out);
	return err;
}

static int serve(struct request *request, enum wire_type type)
{
	if (type != WIRE_START)
		descriptors_close_list(&request->files);
	switch (type) {
	case WIRE_START:
		return serve_start(request);
	case WIRE_DUMP:
	case WIRE_STOP:
	case WIRE_FORGET:
		return serve_about_recording(request, type);
	case WIRE_STATUS:
		return serve_status(request);
	case WIRE_RECORD:
		return serve_record(request);
	case WIRE_FLUSH:
		engine_flush(request->engine);
		return reply(request, NULL, "");
	default:
		return error_set(&request->error, EPROTO,
				 "the process runs sigwalk " SIGWALK_VERSION
				 ", and this command is of another version");
	}
}

void request_serve(struct engine *engine, int socket)
{
	struct request request = { .engine = engine, .socket = socket };
	struct error unused;
	struct wire_message message;
	int err = wire_receive(socket, false, &message, &request.files, &request.error);

	request.text = message.body;
	if (!err)
		err = serve(&request, message.type);
	/* After a timeout a message may be half sent, and the client is not reading anyway. */
	if (err && err != -ETIMEDOUT)
		wire_send(socket,
			  err == -RUNTIME_NO_LIBC && libc_allocator_is_known() ? WIRE_NEEDS_LIBC
									       : WIRE_ERROR,
			  request.error.text, NULL, &unused);
	descriptors_close_list(&request.files);
	free(message.body);
}
