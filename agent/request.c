#include "agent/request.h"

#include "agent/agent.h"
#include "agent/recording.h"
#include "control/wire.h"
#include "options/units.h"
#include "os/clock.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/param.h>

#define SLICE_PERIOD SECOND
#define CLOSING_CHECK_PERIOD (100 * MILLISECOND)

struct request {
	const struct fd *socket;
	const atomic_bool *is_closing;
	const char *text;
	struct error error;
};

static int parse_options(struct request *request, struct options *options)
{
	options_init(options);

	int err = options_parse(options, request->text, &request->error);

	return err ? err : options_finish(options, &request->error);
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
	struct options options;
	int err = parse_options(request, &options);

	if (!err && !options.idle)
		err = agent_start(&options, &request->error);
	return err ? err : reply(request, NULL, "");
}

static int serve_stop(struct request *request)
{
	struct session_result result;
	int err = agent_stop(&result, &request->error);

	/* What the process could not write, the client still can. */
	if (err && !bundle_events(&result.bundle))
		return err;
	return reply(request, &result.bundle, result.files);
}

static int serve_dump(struct request *request)
{
	struct bundle bundle = { 0 };
	uint64_t last_ns = 0;

	if (*request->text && !units_parse_time(request->text, SECOND, &last_ns))
		return error_set(&request->error, EINVAL, "the span to dump is not a time");

	int err = agent_dump(last_ns, &bundle, &request->error);

	if (!err)
		return reply(request, &bundle, "");
	bundle_clear(&bundle);
	return err;
}

static void print_sampling(const struct sampling *config, FILE *out)
{
	static const char *const engines[] = { "auto", "perf", "timer" };
	static const char *const walkers[] = { "auto", "direct", "asgct", "jvmti" };
	static const char *const intervals[EVENT_COUNT] = { "interval_ns", "wall_interval_ns",
							    "alloc_interval_bytes",
							    "lock_threshold_ns" };
	const char *separator = "events ";

	for (enum event event = 0; event < EVENT_COUNT; event++) {
		if (config->events & EVENT_BIT(event)) {
			fprintf(out, "%s%s", separator, event_name(event));
			separator = "+";
		}
	}
	fprintf(out, "\nengine %s\nwalker %s\n", engines[config->engine], walkers[config->walker]);
	for (enum event event = 0; event < EVENT_COUNT; event++)
		if (config->events & EVENT_BIT(event))
			fprintf(out, "%s %" PRIu64 "\n", intervals[event], config->interval[event]);
}

static void print_status(FILE *out)
{
	struct consumer_status status;

	consumer_status(&status);
	fprintf(out, "version " SIGWALK_VERSION "\nstate %s\n",
		status.config.events ? "sampling" : "idle");
	if (status.config.events)
		print_sampling(&status.config, out);
	fprintf(out, "samples %" PRIu64 "\nbroken %" PRIu64 "\nlost %" PRIu64 "\n", status.samples,
		status.broken, status.lost);
	fprintf(out, "unsampled_ns %" PRIu64 "\nconsumer_cpu_ns %" PRIu64 "\n", status.unsampled_ns,
		status.consumer_cpu_ns);
	fprintf(out, "threads %" PRIu64 "\nmethods %" PRIu64 "\nsites %" PRIu64 "\n",
		status.threads, status.methods, status.sites);
	agent_print_status(out);
}

static int serve_status(struct request *request)
{
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	if (out)
		print_status(out);

	int err = out && fclose(out) == 0
			  ? reply(request, NULL, text)
			  : error_from_errno(&request->error, "cannot report the status");

	free(text);
	return err;
}

/* False if the recording is to end first. A client that ends or dies wakes the poll. */
static bool wait_until(const struct request *request, uint64_t deadline)
{
	for (uint64_t now; (now = clock_ns(CLOCK_MONOTONIC)) < deadline;) {
		struct pollfd client = { .fd = fd_get(request->socket), .events = POLLIN };
		struct timespec wait = clock_timespec(MIN(deadline - now, CLOSING_CHECK_PERIOD));

		if (client.fd < 0 || atomic_load(request->is_closing) ||
		    ppoll(&client, 1, &wait, NULL) > 0)
			return false;
	}
	return true;
}

/* The client gets slices as they come, so it has a profile however this process ends. */
static int serve_record(struct request *request)
{
	struct recording *recording;
	struct options options;
	struct bundle slices;
	int err = parse_options(request, &options);

	if (!err)
		err = recording_start(&options.sampling, &recording, &request->error);
	if (err)
		return err;

	uint64_t next = clock_ns(CLOCK_MONOTONIC);
	uint64_t end = options.duration_ns ? next + options.duration_ns : UINT64_MAX;

	for (err = reply(request, NULL, ""); !err; err = reply(request, &slices, "")) {
		next = MIN(clock_ns(CLOCK_MONOTONIC) + SLICE_PERIOD, end);
		if (!wait_until(request, next) || next == end)
			break;
		slices = recording_take(recording);
	}
	slices = recording_stop(recording);
	if (!err)
		return reply(request, &slices, "");
	bundle_clear(&slices);
	return err;
}

static int serve(struct request *request, enum wire_type type)
{
	switch (type) {
	case WIRE_START:
		return serve_start(request);
	case WIRE_STOP:
		return serve_stop(request);
	case WIRE_DUMP:
		return serve_dump(request);
	case WIRE_STATUS:
		return serve_status(request);
	case WIRE_RECORD:
		return serve_record(request);
	case WIRE_FLUSH:
		agent_flush();
		return reply(request, NULL, "");
	default:
		return error_set(&request->error, EPROTO, "unknown request %d", type);
	}
}

void request_serve(const struct fd *socket, const atomic_bool *is_closing)
{
	struct request request = { .socket = socket, .is_closing = is_closing };
	struct error unused;
	enum wire_type type;
	char *text;
	int err = wire_receive(socket, &type, &text, &request.error);

	request.text = text;
	if (!err)
		err = serve(&request, type);
	/* After a timeout a message may be half sent, and the client is not reading anyway. */
	if (err && err != -ETIMEDOUT)
		wire_send(socket, WIRE_ERROR, request.error.text, &unused);
	free(text);
}
