#include "agent/net/listen.h"

#include "agent/net/connection.h"
#include "control/acceptor.h"
#include "platform/os/clock.h"
#include "platform/os/descriptors.h"
#include "platform/os/log.h"
#include "platform/os/thread.h"

#include <errno.h>
#include <inttypes.h>
#include <netdb.h>
#include <string.h>

enum {
	MAX_CLIENTS = 128,
	MAX_PROFILES_AT_ONCE = 16,
};

struct server {
	struct website site;
	bool has_listener; /* that the acceptor has not taken over */
	int listener;
	_Atomic unsigned port; /* once it has one */
	struct acceptor acceptor;
};

static int open_listener(struct server *server, const char *name, struct error *error)
{
	struct access *access = &server->site.access;
	int listener = admission_listen(&access->address, &access->address_size, name, error);

	if (listener < 0)
		return listener;
	server->listener = listener;
	server->has_listener = true;
	server->port = ntohs(access->address.v4.sin_port);
	return 0;
}

static void announce(const struct access *access)
{
	bool is_v6 = access->address.any.sa_family == AF_INET6;
	char host[NI_MAXHOST], port[NI_MAXSERV];

	if (getnameinfo(&access->address.any, access->address_size, host, sizeof(host), port,
			sizeof(port), NI_NUMERICHOST | NI_NUMERICSERV) == 0)
		log_line("listening on http://%s%s%s:%s/", is_v6 ? "[" : "", host, is_v6 ? "]" : "",
			 port);
}

static int take_port(struct sink *sink, struct error *error)
{
	const struct options *options = &sink->recording->options;
	struct server *server = sink->state;
	int err = access_init(&server->site.access, options, error);
	/* The port is at the same place in both families. */
	bool picks_port = server->site.access.address.v4.sin_port == 0;

	server->site.sink = sink;
	server->site.room_for_profiles.count = MAX_PROFILES_AT_ONCE;
	err = err ?: open_listener(server, options->listen, error);
	if (!err && picks_port)
		announce(&server->site.access);
	return err;
}

static void serve(int socket, void *site)
{
	connection_serve(site, socket);
}

static const struct acceptor_service service = {
	.name = "sigwalk-accept",
	.client_name = "sigwalk-http",
	.max_clients = MAX_CLIENTS,
	.has_request = admission_has_request,
	.turn_away = admission_turn_away,
	.serve = serve,
};

/* At the end, scrapes end early with what they have. */
static void run(struct sink *sink)
{
	struct server *server = sink->state;
	struct error error;

	server->has_listener = false;
	if (acceptor_start(&server->acceptor, &service, &server->site, server->listener, &error)) {
		log_line("listen: %s", error.text);
		return;
	}
	sink_rest(sink, THREAD_FOR_EVER);
	acceptor_stop(&server->acceptor);
	acceptor_await_clients(&server->acceptor);
}

static void clear(struct sink *sink)
{
	struct server *server = sink->state;

	if (server->has_listener)
		descriptors_close(&server->listener);
}

static void print_status(const struct sink *sink, struct writer *out)
{
	const char *address = sink->recording->options.listen, *colon = strrchr(address, ':');
	unsigned port = ((const struct server *)sink->state)->port;

	writer_printf(out, "listen %s%.*s", colon ? "" : "127.0.0.1:",
		      !port   ? (int)strlen(address)
		      : colon ? (int)(colon + 1 - address)
			      : 0,
		      address);
	writer_printf(out, "%.0u\nscrapes %" PRIu64 "\n", port,
		      sink->recording->net_counters.scrapes);
}

const struct sink_kind listen_sink = {
	.state_size = sizeof(struct server),
	.open = take_port,
	.run = run,
	.clear = clear,
	.print_status = print_status,
};
