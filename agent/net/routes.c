#include "agent/net/routes.h"

#include "agent/net/metrics.h"
#include "agent/sinks/identity.h"
#include "agent/sinks/past.h"
#include "agent/stream/client.h"
#include "control/options/units.h"
#include "control/options/value.h"
#include "platform/os/clock.h"
#include "platform/os/thread.h"
#include "pprof/model.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define DEFAULT_SCRAPE_NS (30 * SECOND)
#define LONGEST_SCRAPE_SECONDS 600
#define DEFAULT_LAST_NS (300 * SECOND)
/* The past is opened a moment after the clock was read. */
#define PAST_MARGIN_NS (2 * SECOND)
#define WATCH_NS SECOND
#define PPROF_PATH "/debug/pprof/"

/* The links are relative, for a proxy that serves these pages under a prefix. */
static const char index_page[] =
	"<!doctype html><title>sigwalk</title><h1>sigwalk</h1><ul>\n"
	"<li><a href='../../flamegraph'>flamegraph</a>: a live page of the last five minutes; takes"
	" <code>event</code>, and <code>last</code>, <code>from</code> or <code>seconds</code>\n"
	"<li><a href=profile>profile</a>, <a href=wall>wall</a>: CPU and wall-clock time over the"
	" next <code>seconds</code> (30)\n"
	"<li><a href=allocs>allocs</a>, <a href=heap>heap</a>: allocation, and what is in use\n"
	"<li><a href=malloc>malloc</a>: the same for native memory\n"
	"<li><a href=mutex>mutex</a>, <a href=block>block</a>: waiting for locks\n"
	"<li><a href='../../metrics'>metrics</a>: the profiler's own cost and losses\n"
	"</ul>\n";

/* What a request asks for: the next `seconds`, the `last` stretch, or if neither the whole run. */
struct query {
	enum event event;
	uint64_t next_ns, last_ns;
	struct time_range range; /* unless it is zeroed, the part of the `last` stretch to keep */
	const char *shown_type;
	enum output_format format;
	bool keeps_threads;
};

static const char *parameter(const struct request *request, const char *name)
{
	return MHD_lookup_connection_value(request->connection, MHD_GET_ARGUMENT_KIND, name);
}

/* Zero if it is missing or no time. */
static uint64_t time_parameter(const struct request *request, const char *name)
{
	const char *text = parameter(request, name);
	uint64_t ns;

	return text && units_parse_time(text, SECOND, &ns) ? ns : 0;
}

static const char *header_of(const struct request *request, const char *name)
{
	return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

static struct recording *recording_of(const struct request *request)
{
	return request->site->sink->recording;
}

static bool has_token(const struct request *request)
{
	return *request->site->access.token.text;
}

static bool may_switch_on(const struct request *request, enum event event)
{
	const struct recording *recording = recording_of(request);
	unsigned allowed = recording->options.sampling.events | recording->options.allowed.events;

	return has_token(request) ||
	       !(stream_status(recording->subscription.stream).intrusive_events & ~allowed &
		 EVENT_BIT(event));
}

/* It ends early, with what it has, if the client leaves or the server ends. */
static int record(const struct request *request, const struct query *query, struct bundle *bundle,
		  struct error *error)
{
	const struct subscription *server = &recording_of(request)->subscription;
	struct client_recording scrape = { .subscription = { .wants = server->wants,
							     .duration_ns = query->next_ns } };

	scrape.subscription.wants.events = EVENT_BIT(query->event);
	scrape.cursor.takes_foreign = true;

	int err = client_recording_start(&scrape, server->stream, error);

	if (err)
		return err;
	while (!server->is_over && client_recording_goes_on(&scrape, request->socket, WATCH_NS))
		if (scrape.cursor.is_behind)
			cursor_gather(&scrape.cursor);
	stream_unsubscribe(&scrape.subscription);
	err = cursor_take(&scrape.cursor, bundle, error);
	client_recording_close(&scrape);
	return err;
}

static int recall(const struct request *request, const struct query *query, struct bundle *bundle,
		  struct error *error)
{
	if (!query->last_ns)
		return sink_copy(request->site->sink, bundle, error);

	struct profile **profile = &bundle->profiles[query->event];
	int err = past_read(recording_of(request), EVENT_BIT(query->event), query->last_ns, bundle,
			    error);
	struct profile *whole = *profile;

	if (err || !whole || !query->range.to_ns)
		return err;
	*profile = profile_copy_part(whole, &(struct profile_part){ .time_range = &query->range });
	profile_free(whole);
	return *profile ? 0 : profile_explain(-ENOMEM, error);
}

static void show_type(struct profile *profile, const char *name)
{
	for (size_t type = 0; name && type < profile->type_count; type++)
		if (strcmp(profile_text(profile, profile->types[type].name), name) == 0)
			profile->main_type = type;
}

/* Alloy knows a location by its address. Totals are those of this moment, and a server would file
 * them under their start. Takes the profile over. NULL when out of memory. */
static struct profile *adapt_for_scraper(struct profile *profile, const struct query *query)
{
	if (!query->keeps_threads) {
		struct profile *with_threads = profile;

		profile = profile_copy_part(profile,
					    &(struct profile_part){ .without_label = "thread" });
		profile_free(with_threads);
	}
	if (!profile)
		return NULL;
	profile->makes_addresses = true;
	if (!query->next_ns) {
		profile->info.time_ns = (int64_t)clock_ns(CLOCK_REALTIME);
		profile->info.duration_ns = 0;
	}
	return profile;
}

static struct reply answer_query(const struct request *request, const struct query *query)
{
	struct recording *recording = recording_of(request);
	const char *event = event_name(query->event);
	struct error error = { "nothing was sampled" };
	struct bundle bundle = { 0 };

	if (query->next_ns > LONGEST_SCRAPE_SECONDS * SECOND) {
		snprintf(error.text, sizeof(error.text), "seconds may be at most %d",
			 LONGEST_SCRAPE_SECONDS);
		return reply_error(MHD_HTTP_BAD_REQUEST, error.text);
	}
	if (!query->next_ns && !sampling_has(&recording->options.sampling, query->event)) {
		snprintf(error.text, sizeof(error.text),
			 "%s is off: ask for ?seconds=N, or add %s to sigwalk's event option",
			 event, event);
		return reply_error(MHD_HTTP_NOT_FOUND, error.text);
	}
	if (!may_switch_on(request, query->event)) {
		snprintf(error.text, sizeof(error.text),
			 "%s would change this process: give sigwalk a token, or allow=%s", event,
			 event);
		return reply_error(MHD_HTTP_FORBIDDEN, error.text);
	}

	int err = query->next_ns ? record(request, query, &bundle, &error) : 0;

	thread_wait(&request->site->room_for_profiles, THREAD_FOR_EVER);
	if (!query->next_ns)
		err = recall(request, query, &bundle, &error);

	struct profile *profile = bundle.profiles[query->event];
	struct reply reply;

	if (!err && profile && query->format == OUTPUT_PPROF) {
		profile = bundle.profiles[query->event] = adapt_for_scraper(profile, query);
		err = profile ? 0 : profile_explain(-ENOMEM, &error);
	}
	if (err || !profile) {
		reply = reply_error(MHD_HTTP_INTERNAL_SERVER_ERROR, error.text);
	} else {
		identity_describe(profile, &recording->options);
		show_type(profile, query->shown_type);
		reply = reply_profile(profile, query->format,
				      &(struct output_style){
					      .server = SERVER_LIVE,
					      .live_events = recording->options.sampling.events });
		recording->net_counters.scrapes++;
	}
	bundle_clear(&bundle);
	thread_post(&request->site->room_for_profiles);
	return reply;
}

/* As in Go, a `seconds` that makes no sense counts as missing. */
static struct reply answer_pprof(const struct request *request, enum event event,
				 const struct event_route *route)
{
	static const struct option_row threads = { "threads", .kind = OPTION_FLAG,
						   OPTION_FIELD(struct query, keeps_threads),
						   .value = "off" };
	struct query query = { .event = event,
			       .next_ns = time_parameter(request, "seconds"),
			       .shown_type = route->shown_type,
			       .format = OUTPUT_PPROF };
	struct error error;

	if (value_set(&threads, parameter(request, "threads") ?: "on", &query, &error))
		return reply_error(MHD_HTTP_BAD_REQUEST, error.text);
	if (!query.next_ns && !event_table[event].is_cumulative)
		query.next_ns = DEFAULT_SCRAPE_NS;
	return answer_query(request, &query);
}

/* Milliseconds since the epoch, as nanoseconds. Negative if it is no such time. */
static int64_t moment_parameter(const struct request *request, const char *name, int64_t otherwise)
{
	const char *text = parameter(request, name);
	int64_t ns;

	if (!text)
		return otherwise;
	return *text && !text[strspn(text, "0123456789")] &&
			       !__builtin_mul_overflow(strtoull(text, NULL, 10), MILLISECOND, &ns)
		       ? ns
		       : -1;
}

/* False if the times are wrong. */
static bool read_range(const struct request *request, struct query *query)
{
	int64_t now_ns = (int64_t)clock_ns(CLOCK_REALTIME);
	struct time_range *range = &query->range;

	if (!parameter(request, "from"))
		return !parameter(request, "to");
	*range = (struct time_range){ moment_parameter(request, "from", 0),
				      moment_parameter(request, "to", INT64_MAX) };
	query->last_ns = (uint64_t)MAX(now_ns - range->from_ns, 0) + PAST_MARGIN_NS;
	return range->from_ns >= 0 && range->from_ns < range->to_ns;
}

static struct reply answer_flame_graph(const struct request *request)
{
	const char *event = parameter(request, "event");
	struct query query = { .next_ns = time_parameter(request, "seconds"),
			       .last_ns = time_parameter(request, "last"),
			       .format = OUTPUT_HTML };

	if ((parameter(request, "seconds") && !query.next_ns) ||
	    (parameter(request, "last") && !query.last_ns))
		return reply_error(MHD_HTTP_BAD_REQUEST,
				   "seconds and last take a time: 30, 90s, 5m");
	if (!read_range(request, &query))
		return reply_error(MHD_HTTP_BAD_REQUEST,
				   "from, and a later to, are milliseconds since the epoch");
	query.event =
		event ? event_named(event)
		      : (enum event)__builtin_ctz(recording_of(request)->options.sampling.events);
	if (query.event == EVENT_COUNT) {
		char text[sizeof(struct event_list) + 16];

		snprintf(text, sizeof(text), "event is %s",
			 event_list(EVENT_ALL, ", ", " or ").text);
		return reply_error(MHD_HTTP_BAD_REQUEST, text);
	}
	if (!query.last_ns)
		query.last_ns = DEFAULT_LAST_NS;
	return answer_query(request, &query);
}

static struct reply answer_metrics(const struct request *request)
{
	struct metrics metrics;

	metrics_format(&metrics, recording_of(request));
	return reply_text(METRICS_TYPE, metrics.text);
}

static const struct event_route *find_route(const char *path, enum event *event)
{
	if (strncmp(path, PPROF_PATH, strlen(PPROF_PATH)) != 0)
		return NULL;
	for (*event = 0; *event < EVENT_COUNT; (*event)++)
		for (const struct event_route *route = event_table[*event].routes;
		     route < event_table[*event].routes + EVENT_MAX_ROUTES && route->name; route++)
			if (strcmp(path + strlen(PPROF_PATH), route->name) == 0)
				return route;
	return NULL;
}

static bool names_our_host(const struct request *request)
{
	const struct options *options = &recording_of(request)->options;

	return admission_allows_host(options->hosts, options->listen, has_token(request),
				     request->socket, header_of(request, MHD_HTTP_HEADER_HOST));
}

struct reply routes_answer(const struct request *request)
{
	const char *path = request->path;
	enum event event = 0;
	const struct event_route *route = find_route(path, &event);

	if (!names_our_host(request))
		return reply_error(MHD_HTTP_FORBIDDEN, ADMISSION_WRONG_HOST);
	if (!admission_has_token(request->site->access.token.text,
				 header_of(request, MHD_HTTP_HEADER_AUTHORIZATION)))
		return reply_error(MHD_HTTP_UNAUTHORIZED, ADMISSION_NO_TOKEN);
	if (strcmp(request->method, "GET") != 0 && strcmp(request->method, "HEAD") != 0)
		return reply_error(MHD_HTTP_METHOD_NOT_ALLOWED, "only GET is served");
	if (route)
		return answer_pprof(request, event, route);
	if (strcmp(path, "/") == 0 || strcmp(path, "/flamegraph") == 0)
		return answer_flame_graph(request);
	if (strcmp(path, "/metrics") == 0)
		return answer_metrics(request);
	if (strcmp(path, PPROF_PATH) == 0)
		return reply_text(REPLY_HTML, index_page);
	return reply_error(MHD_HTTP_NOT_FOUND, "no such page; /debug/pprof/ lists them");
}
