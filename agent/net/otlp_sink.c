/* The sink for `otlp`, which sends to an OpenTelemetry Collector. */
#include "agent/net/push.h"

#include "agent/net/otel_settings.h"
#include "agent/net/otlp.h"
#include "agent/net/pusher.h"
#include "platform/os/clock.h"

#include <errno.h>
#include <inttypes.h>

static int read_settings(struct sink *sink, struct error *error)
{
	struct otel_settings *settings = sink->state;

	if (otel_settings_read(settings, &sink->recording->options))
		return error_set(error, ENOMEM, "otlp: out of memory");
	return post_check(&settings->target, error);
}

static bool encode(struct sink *sink, struct profile *profile, enum event event,
		   struct chunk_queue *requests)
{
	const struct otel_settings *settings = sink->state;

	return otlp_encode(profile, event, &settings->resource,
			   (struct otlp_style){ settings->gzip, sink->recording->options.threads },
			   requests);
}

/* The specification lists the statuses that may be tried again. */
static enum push_outcome send_body(struct sink *sink, struct post_client *client,
				   const struct chunk *body, struct post_result *result)
{
	*result = post_send(client, &((const struct otel_settings *)sink->state)->target, body);

	long status = result->status;

	if (status / 100 == 2)
		return otlp_is_rejection(result->answer, result->answer_size, &result->error)
			       ? PUSH_REFUSED
			       : PUSH_ACCEPTED;
	if (status)
		otlp_explain_failure(status, result->answer, result->answer_size, &result->error);
	if (status == 404)
		error_set(&result->error, EIO,
			  "the server answered 404: a Collector needs a profiles pipeline, and "
			  "--feature-gates=service.profilesSupport");
	return !status || status == 429 || (status >= 502 && status <= 504) ? PUSH_FAILED
									    : PUSH_REFUSED;
}

static void run(struct sink *sink)
{
	static const struct push_protocol protocol = { "cannot push by OTLP", encode, send_body };

	pusher_run(sink, &protocol, &sink->recording->net_counters.otlp);
}

static void clear(struct sink *sink)
{
	otel_settings_clear(sink->state);
}

static void print_status(const struct sink *sink, struct writer *out)
{
	const struct push_counters *counters = &sink->recording->net_counters.otlp;

	writer_printf(out,
		      "otlp_pushed %" PRIu64 "\notlp_failures %" PRIu64 "\notlp_dropped %" PRIu64
		      "\n",
		      counters->accepted, counters->failures, counters->dropped);
}

const struct sink_kind otlp_sink = {
	.state_size = sizeof(struct otel_settings),
	.open = read_settings,
	.run = run,
	.clear = clear,
	.print_status = print_status,
};
