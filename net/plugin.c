#include "net/net.h"
#include "net/pusher.h"
#include "net/server.h"

#include <stdlib.h>

/* Either may be NULL. */
struct net {
	struct server *server;
	struct pusher *pusher;
};

static bool net_stop(struct net *net, uint64_t deadline_ns)
{
	bool has_ended = true;

	if (net->server)
		server_interrupt(net->server);
	if (net->pusher)
		has_ended &= pusher_stop(net->pusher, deadline_ns);
	if (net->server)
		has_ended &= server_stop(net->server, deadline_ns);
	free(net);
	return has_ended;
}

static int net_open(const struct net_host *host, struct net **opened, struct error *error)
{
	struct net *net = calloc(1, sizeof(*net));
	int err = 0;

	if (!net)
		return error_from_errno(error, "cannot start");
	if (*host->options->push)
		err = pusher_open(host, &net->pusher, error);
	if (!err && *host->options->listen)
		err = server_open(host, &net->server, error);
	if (err)
		net_stop(net, 0);
	else
		*opened = net;
	return err;
}

static int net_start(struct net *net, struct error *error)
{
	int err = net->pusher ? pusher_start(net->pusher, error) : 0;

	return !err && net->server ? server_start(net->server, error) : err;
}

static void net_abandon(struct net *net)
{
	if (net->server)
		server_abandon(net->server);
}

__attribute__((visibility("default"))) const struct net_plugin sigwalk_net = {
	.version = SIGWALK_VERSION,
	.open = net_open,
	.start = net_start,
	.stop = net_stop,
	.abandon = net_abandon,
};
