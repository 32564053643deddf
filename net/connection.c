/* The host may close our descriptors and reuse their numbers, and libmicrohttpd cannot be told so.
 * Each connection therefore has a daemon of its own with no thread, which runs only straight after
 * its descriptors were checked, and is abandoned if they are gone. */
#include "net/connection.h"

#include "os/clock.h"

#include <poll.h>
#include <sys/param.h>

#define REQUEST_PATIENCE_NS (5 * SECOND)
#define REPLY_PATIENCE_NS (30 * SECOND)
#define WATCH_MS 100

struct connection {
	struct MHD_Daemon *daemon;
	struct fd poller; /* the daemon's epoll descriptor */
	struct request request;
	bool has_request, has_reply;
	struct reply reply;
};

/* Called with the headers, with any body, and then at every run until a reply is queued. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *handle, const char *path,
				  const char *method, const char *version, const char *body,
				  size_t *body_size, void **state)
{
	struct connection *connection = context;

	(void)version, (void)body;
	if (!*state || *body_size) {
		*state = connection;
		*body_size = 0;
		return MHD_YES;
	}
	if (connection->has_reply)
		return connection->reply.response
			       ? MHD_queue_response(handle, connection->reply.status,
						    connection->reply.response)
			       : MHD_NO;
	connection->request.connection = handle;
	connection->request.method = method;
	connection->request.path = path;
	connection->has_request = true;
	return MHD_YES;
}

static bool is_ours(const struct connection *connection)
{
	return fd_get(connection->request.socket) >= 0 && fd_get(&connection->poller) >= 0;
}

static bool is_open(const struct connection *connection)
{
	return MHD_get_daemon_info(connection->daemon, MHD_DAEMON_INFO_CURRENT_CONNECTIONS)
		->num_connections;
}

static void wait_for_work(const struct connection *connection)
{
	struct pollfd poller = { .fd = connection->poller.number, .events = POLLIN };
	MHD_UNSIGNED_LONG_LONG wanted_ms = WATCH_MS;

	MHD_get_timeout(connection->daemon, &wanted_ms);
	poll(&poller, 1, (int)MIN(wanted_ms, WATCH_MS));
}

/* False if the host has taken a descriptor. */
static bool converse(struct connection *connection)
{
	uint64_t deadline = clock_ns(CLOCK_MONOTONIC) + REQUEST_PATIENCE_NS;

	while (is_ours(connection)) {
		MHD_run(connection->daemon);
		if (!is_open(connection))
			return true;
		if (connection->has_request && !connection->has_reply) {
			connection->reply = routes_answer(&connection->request);
			connection->has_reply = true;
			deadline = clock_ns(CLOCK_MONOTONIC) + REPLY_PATIENCE_NS;
		} else if (clock_ns(CLOCK_MONOTONIC) > deadline ||
			   (connection->request.site->is_closing && !connection->has_reply)) {
			return true;
		} else {
			wait_for_work(connection);
		}
	}
	return false;
}

void connection_serve(const struct site *site, struct fd *socket)
{
	struct connection connection = { .request = { .site = site, .socket = socket } };
	const struct access *access = &site->access;

	/* epoll, as select cannot take the high numbers of a busy host. */
	connection.daemon = MHD_start_daemon(MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET, 0, NULL,
					     NULL, on_request, &connection, MHD_OPTION_END);
	if (!connection.daemon) {
		fd_close(socket);
		return;
	}
	fd_watch(&connection.poller,
		 MHD_get_daemon_info(connection.daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd);
	/* The daemon wants an address, and has no use for the client's. */
	if (MHD_add_connection(connection.daemon, fd_get(socket), &access->address.any,
			       access->address_size) != MHD_YES ||
	    converse(&connection))
		MHD_stop_daemon(connection.daemon);
	else
		fd_close(&connection.poller);
	fd_close(socket);
	if (connection.reply.response)
		MHD_destroy_response(connection.reply.response);
}
