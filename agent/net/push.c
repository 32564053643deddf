/* The sink for `push`, which sends to Pyroscope. */
#include "agent/net/push.h"

#include "agent/net/pusher.h"
#include "agent/net/pyroscope.h"
#include "agent/net/secret.h"
#include "platform/os/clock.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

static struct post_target target_of(const struct options *options)
{
	return (struct post_target){ .url = options->push,
				     .path = PYROSCOPE_PATH,
				     .source = "push",
				     .example = "http://pyroscope:4040",
				     .secret_place =
					     "push-auth-file or " OPTIONS_PUSH_AUTH_VARIABLE };
}

static int read_credentials(const struct options *options, struct secret *credentials,
			    struct error *error)
{
	return secret_read(credentials, options->push_auth_file, OPTIONS_PUSH_AUTH_VARIABLE, error);
}

static int check_settings(struct sink *sink, struct error *error)
{
	const struct options *options = &sink->recording->options;
	struct post_target target = target_of(options);
	struct secret credentials;

	for (const char *at = options->tenant; *at; at++)
		if (*at <= ' ' || *at > '~')
			return error_set(error, EINVAL,
					 "tenant takes printable ASCII with no spaces");
	return post_check(&target, error) ?: read_credentials(options, &credentials, error) ?: pyroscope_check_labels(options, error);
}

static bool encode(struct sink *sink, struct profile *profile, enum event event,
		   struct chunk_queue *requests)
{
	return pyroscope_encode(profile, event, &sink->recording->options, requests);
}

static enum push_outcome judge(struct post_result *result)
{
	long status = result->status;
	bool is_invalid = status == 400 || status == 413 || status == 415 || status == 422;

	/* Pyroscope's JSON names the limit that was hit. Other pages might echo our headers. */
	if ((is_invalid || status == 429) && result->answer[0] == '{')
		error_set(&result->error, EIO, "the server answered %ld %.*s", status,
			  (int)MIN(strcspn(result->answer, "\r\n"), 200), result->answer);
	return status / 100 == 2 ? PUSH_ACCEPTED : is_invalid ? PUSH_REFUSED : PUSH_FAILED;
}

static enum push_outcome send_body(struct sink *sink, struct post_client *client,
				   const struct chunk *body, struct post_result *result)
{
	const struct options *options = &sink->recording->options;
	struct post_target target = target_of(options);
	char headers[sizeof(options->tenant) + 128];
	struct secret credentials;

	*result = (struct post_result){ 0 };
	/* Each time, as secrets are rotated. */
	if (read_credentials(options, &credentials, &result->error))
		return PUSH_FAILED;
	snprintf(headers, sizeof(headers),
		 "Content-Type: application/proto\nConnect-Protocol-Version: 1\n%s%s%s",
		 *options->tenant ? "X-Scope-OrgID: " : "", options->tenant,
		 *options->tenant ? "\n" : "");
	target.headers = headers;
	target.credentials = credentials.text;
	*result = post_send(client, &target, body);
	return judge(result);
}

static void run(struct sink *sink)
{
	static const struct push_protocol protocol = { "cannot push", encode, send_body };

	pusher_run(sink, &protocol, &sink->recording->net_counters.push);
}

/* Not the URL, which may hold a secret. */
static void print_status(const struct sink *sink, struct writer *out)
{
	const struct push_counters *counters = &sink->recording->net_counters.push;

	writer_printf(out,
		      "pushed %" PRIu64 "\npush_failures %" PRIu64 "\npush_dropped %" PRIu64 "\n",
		      counters->accepted, counters->failures, counters->dropped);
}

const struct sink_kind push_sink = {
	.state_size = 1,
	.open = check_settings,
	.run = run,
	.print_status = print_status,
};
