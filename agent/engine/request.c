#include "agent/engine/request.h"

#include "agent/engine/status.h"
#include "agent/engine/unwinder.h"
#include "control/channel.h"
#include "control/file_rights.h"
#include "control/options/units.h"
#include "control/wire.h"
#include "platform/os/clock.h"
#include "platform/os/thread.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#define SLICE_PERIOD SECOND
#define CLIENT_CHECK_PERIOD (50 * MILLISECOND)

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
	int err = wire_send_batch(request->socket, bundle, text, &request->error);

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
	*options.collector = '\0';
	err = err ?: file_rights_check(&options, &peer, &request->files, &request->error);
	descriptors_close_list(&request->files);
	if (!err)
		unwinder_load(0);
	err = err ?: engine_start(request->engine, &options, &id, &request->error);
	if (id)
		snprintf(text, sizeof(text), "%u", id);
	return err ?: reply(request, NULL, text);
}

static int serve_stop(struct request *request, unsigned id)
{
	struct recording_result result;
	int err = engine_stop(request->engine, id, &result, &request->error);

	/* What the process could not write, the client still can. */
	if (err && !bundle_events(&result.bundle))
		return err;
	if (err)
		log_line("%s", request->error.text);
	return reply(request, &result.bundle, result.files);
}

static int serve_dump(struct request *request, unsigned id)
{
	struct bundle bundle = { 0 };
	uint64_t last_ns = 0;

	if (*request->text && !units_parse_time(request->text, SECOND, &last_ns))
		return error_set(&request->error, EINVAL, "the span to dump is not a time");

	int err = engine_dump(request->engine, id, last_ns, &bundle, &request->error);

	if (!err)
		return reply(request, &bundle, "");
	bundle_clear(&bundle);
	return err;
}

/* For a request whose text starts with an id. */
static int serve_one(struct request *request, int (*serve)(struct request *, unsigned))
{
	char *rest;
	unsigned long id = strtoul(request->text, &rest, 10);

	if (id == 0 || id > UINT_MAX || (*rest && *rest++ != ' '))
		return error_set(&request->error, EINVAL, "that is not the id of a recording");
	request->text = rest;
	return serve(request, (unsigned)id);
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

/* False if the recording is to end first. A client that ends or dies closes its half. */
static bool await_next_slice(const struct request *request, const struct subscription *subscription)
{
	struct pollfd client = { .fd = request->socket, .events = POLLIN };
	uint64_t now = clock_ns(CLOCK_MONOTONIC), deadline = now + SLICE_PERIOD;

	for (; now < deadline; now = clock_ns(CLOCK_MONOTONIC))
		if (poll(&client, 1, 0) > 0 ||
		    thread_wait_for_flag(&subscription->is_over,
					 MIN(deadline, now + CLIENT_CHECK_PERIOD)))
			return false;
	return true;
}

/* The client is the sink. It gets slices as they come, so it has a profile however this process
 * ends. */
static int serve_record(struct request *request)
{
	struct stream *stream = &request->engine->stream;
	struct subscription subscription = { 0 };
	struct options options;
	struct bundle slices;
	int err = parse_options(request, &options) ?: stream_open(stream, &request->error);

	if (err)
		return err;
	unwinder_load(0);
	subscription.wants = options.sampling;
	subscription.duration_ns = options.duration_ns;
	subscription.queues->events = options.sampling.events;
	err = stream_subscribe(stream, &subscription, &request->error);
	if (err)
		return err;
	for (err = reply(request, NULL, ""); !err && await_next_slice(request, &subscription);
	     err = reply(request, &slices, ""))
		slices = stream_take(&subscription, subscription.queues);
	stream_unsubscribe(&subscription);
	slices = stream_take(&subscription, subscription.queues);
	if (!err)
		return reply(request, &slices, "");
	bundle_clear(&slices);
	return err;
}

static int serve(struct request *request, enum wire_type type)
{
	if (type != WIRE_START)
		descriptors_close_list(&request->files);
	switch (type) {
	case WIRE_START:
		return serve_start(request);
	case WIRE_STOP:
		return serve_stop(request, 0);
	case WIRE_STOP_ONE:
		return serve_one(request, serve_stop);
	case WIRE_DUMP:
		return serve_dump(request, 0);
	case WIRE_DUMP_ONE:
		return serve_one(request, serve_dump);
	case WIRE_STATUS:
		return serve_status(request);
	case WIRE_RECORD:
		return serve_record(request);
	case WIRE_FLUSH:
		engine_flush(request->engine);
		return reply(request, NULL, "");
	default:
		return error_set(&request->error, EPROTO, WIRE_UNKNOWN_REQUEST " %d", type);
	}
}

void request_serve(struct engine *engine, int socket)
{
	struct request request = { .engine = engine, .socket = socket };
	struct error unused;
	enum wire_type type;
	char *text;
	int err = wire_receive(socket, &type, &text, &request.files, &request.error);

	request.text = text;
	if (!err)
		err = serve(&request, type);
	/* After a timeout a message may be half sent, and the client is not reading anyway. */
	if (err && err != -ETIMEDOUT)
		wire_send(socket, WIRE_ERROR, request.error.text, NULL, &unused);
	descriptors_close_list(&request.files);
	free(text);
}
