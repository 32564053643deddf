#include "net/routes.h"

#include "base/array.h"
#include "net/metrics.h"
#include "options/units.h"
#include "os/clock.h"
#include "pprof/model.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#define DEFAULT_SCRAPE_NS (30 * SECOND)
#define LONGEST_SCRAPE_SECONDS 600
#define DEFAULT_LAST_NS (300 * SECOND)
#define WATCH_NS (100 * MILLISECOND)

static const struct pprof_route {
	const char *path;
	enum event event;
	const char *shown_type; /* if not the event's usual one */
} pprof_routes[] = {
	{ "/debug/pprof/profile", EVENT_CPU, NULL },
	{ "/debug/pprof/wall", EVENT_WALL, NULL },
	{ "/debug/pprof/allocs", EVENT_ALLOC, "alloc_space" },
	{ "/debug/pprof/heap", EVENT_ALLOC, "inuse_space" },
	{ "/debug/pprof/mutex", EVENT_LOCK, NULL },
	{ "/debug/pprof/block", EVENT_LOCK, NULL },
};

/* The links are relative, for a proxy that serves these pages under a prefix. */
static const char index_page[] =
	"<!doctype html><title>sigwalk</title><h1>sigwalk</h1><ul>\n"
	"<li><a href='../../flamegraph'>flamegraph</a>: the last five minutes; takes"
	" <code>event</code>, and <code>last</code> or <code>seconds</code>\n"
	"<li><a href=profile>profile</a>, <a href=wall>wall</a>: CPU and wall-clock time over the"
	" next <code>seconds</code> (30)\n"
	"<li><a href=allocs>allocs</a>, <a href=heap>heap</a>: allocation, and what is in use\n"
	"<li><a href=mutex>mutex</a>, <a href=block>block</a>: waiting for locks\n"
	"<li><a href='../../metrics'>metrics</a>: the profiler's own cost and losses\n"
	"</ul>\n";

/* What a request asks for: the next `seconds`, the `last` stretch, or if neither the whole run. */
struct query {
	enum event event;
	uint64_t next_ns, last_ns;
	const char *shown_type;
	enum output_format format;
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

/* Browsers and go tool pprof can send only Basic credentials: the token is then the password. */
static bool is_admitted(const struct request *request)
{
	const char *header = MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND,
							 MHD_HTTP_HEADER_AUTHORIZATION);
	char *password = NULL;

	if (header && strncasecmp(header, "Bearer ", strlen("Bearer ")) == 0)
		return access_admits(&request->site->access, header + strlen("Bearer "));
	MHD_free(MHD_basic_auth_get_username_password(request->connection, &password));

	bool admitted = access_admits(&request->site->access, password);

	MHD_free(password);
	return admitted;
}

static bool client_is_waiting(const struct request *request)
{
	struct pollfd client = { .fd = fd_get(request->socket), .events = POLLRDHUP };

	return client.fd >= 0 && poll(&client, 1, 0) <= 0;
}

/* Ends early, with what it has, if the client leaves or the host exits. */
static int record(const struct request *request, const struct query *query, struct bundle *bundle,
		  struct error *error)
{
	const struct net_host *host = request->site->host;
	struct sampling wants = host->options->sampling;
	struct recording *recording;

	wants.events = EVENT_BIT(query->event);

	int err = host->recording_start(&wants, &recording, error);

	if (err)
		return err;

	uint64_t now = clock_ns(CLOCK_MONOTONIC), end = now + query->next_ns;

	while (now < end && !request->site->is_closing && client_is_waiting(request)) {
		usleep(MIN(end - now, WATCH_NS) / MICROSECOND);
		now = clock_ns(CLOCK_MONOTONIC);
	}
	*bundle = host->recording_stop(recording);
	return 0;
}

static int collect(const struct request *request, const struct query *query, struct bundle *bundle,
		   struct error *error)
{
	const struct net_host *host = request->site->host;

	if (query->next_ns)
		return record(request, query, bundle, error);
	if (query->last_ns)
		return host->continuous_recent(host->continuous, query->event, query->last_ns,
					       &bundle->profiles[query->event], error);
	return host->recording_copy(request->site->cumulative, bundle, error);
}

static void show_type(struct profile *profile, const char *name)
{
	for (size_t type = 0; name && type < profile->type_count; type++)
		if (strcmp(profile_text(profile, profile->types[type].name), name) == 0)
			profile->main_type = type;
}

static struct reply answer_query(const struct request *request, const struct query *query)
{
	const struct net_host *host = request->site->host;
	const char *event = event_name(query->event);
	struct error error = { "nothing was sampled" };
	struct bundle bundle = { 0 };

	if (query->next_ns > LONGEST_SCRAPE_SECONDS * SECOND) {
		snprintf(error.text, sizeof(error.text), "seconds may be at most %d",
			 LONGEST_SCRAPE_SECONDS);
		return reply_error(MHD_HTTP_BAD_REQUEST, error.text);
	}
	if (!query->next_ns && !(host->options->sampling.events & EVENT_BIT(query->event))) {
		snprintf(error.text, sizeof(error.text),
			 "%s is off: ask for ?seconds=N, or add %s to sigwalk's event option",
			 event, event);
		return reply_error(MHD_HTTP_NOT_FOUND, error.text);
	}

	int err = collect(request, query, &bundle, &error);
	struct profile *profile = bundle.profiles[query->event];
	struct reply reply;

	if (err || !profile) {
		reply = reply_error(MHD_HTTP_INTERNAL_SERVER_ERROR, error.text);
	} else {
		host->identity_describe(profile, host->options);
		show_type(profile, query->shown_type);
		reply = reply_profile(profile, query->format);
		host->counters->scrapes++;
	}
	bundle_clear(&bundle);
	return reply;
}

/* As in Go, a `seconds` that makes no sense counts as missing. */
static struct reply answer_pprof(const struct request *request, const struct pprof_route *route)
{
	struct query query = { .event = route->event,
			       .next_ns = time_parameter(request, "seconds"),
			       .shown_type = route->shown_type,
			       .format = OUTPUT_PPROF };

	if (!query.next_ns && !(EVENT_BIT(query.event) & CUMULATIVE_EVENTS))
		query.next_ns = DEFAULT_SCRAPE_NS;
	return answer_query(request, &query);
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
	if (!event)
		query.event = __builtin_ctz(request->site->host->options->sampling.events);
	while (event && strcasecmp(event, event_name(query.event)) != 0)
		if (++query.event == EVENT_COUNT)
			return reply_error(MHD_HTTP_BAD_REQUEST,
					   "event is cpu, wall, alloc or lock");
	if (!query.last_ns)
		query.last_ns = DEFAULT_LAST_NS;
	return answer_query(request, &query);
}

static struct reply answer_metrics(const struct request *request)
{
	struct metrics metrics;

	metrics_format(&metrics, request->site->host);
	return reply_text(METRICS_TYPE, metrics.text);
}

struct reply routes_answer(const struct request *request)
{
	const char *path = request->path;

	if (!is_admitted(request))
		return reply_error(MHD_HTTP_UNAUTHORIZED,
				   "send the token as a Bearer token or as a Basic password");
	if (strcmp(request->method, "GET") != 0 && strcmp(request->method, "HEAD") != 0)
		return reply_error(MHD_HTTP_METHOD_NOT_ALLOWED, "only GET is served");
	for (size_t i = 0; i < ARRAY_COUNT(pprof_routes); i++)
		if (strcmp(path, pprof_routes[i].path) == 0)
			return answer_pprof(request, &pprof_routes[i]);
	if (strcmp(path, "/") == 0 || strcmp(path, "/flamegraph") == 0)
		return answer_flame_graph(request);
	if (strcmp(path, "/metrics") == 0)
		return answer_metrics(request);
	if (strcmp(path, "/debug/pprof/") == 0)
		return reply_text(REPLY_HTML, index_page);
	return reply_error(MHD_HTTP_NOT_FOUND, "no such page; /debug/pprof/ lists them");
}
