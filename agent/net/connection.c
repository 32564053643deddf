/* The acceptor has waited for the request, and a scrape keeps its thread for minutes. So each
 * connection has a daemon of its own, which runs on that thread. */
#include "agent/net/connection.h"

#include "platform/os/clock.h"
#include "platform/os/runtime.h"

#include <poll.h>
#include <sys/param.h>
#include <unistd.h>

#define REQUEST_TIMEOUT_NS (5 * SECOND)
#define REPLY_TIMEOUT_NS (30 * SECOND)

enum {
	WATCH_MS = 100
};

struct connection {
	struct request request;
	uint64_t deadline_ns;
	bool has_reply;
};

/* Answers as soon as it has the headers: no route takes a body. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *handle, const char *path,
				  const char *method, const char *version, const char *body,
				  size_t *body_size, void **state)
{
	struct connection *connection = context;

	(void)version, (void)body, (void)state;
	*body_size = 0;
	connection->request.connection = handle;
	connection->request.method = method;
	connection->request.path = path;

	struct reply reply = routes_answer(&connection->request);

	connection->has_reply = true;
	connection->deadline_ns = clock_ns(CLOCK_MONOTONIC) + REPLY_TIMEOUT_NS;
	if (!reply.response)
		return MHD_NO;

	enum MHD_Result result = MHD_queue_response(handle, reply.status, reply.response);

	MHD_destroy_response(reply.response);
	return result;
}

static bool is_open(struct MHD_Daemon *daemon)
{
	return MHD_get_daemon_info(daemon, MHD_DAEMON_INFO_CURRENT_CONNECTIONS)->num_connections;
}

/* False if nothing came. */
static bool wait_for_work(struct MHD_Daemon *daemon)
{
	struct pollfd poller = { MHD_get_daemon_info(daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd,
				 .events = POLLIN };
	MHD_UNSIGNED_LONG_LONG wanted_ms = WATCH_MS;

	MHD_get_timeout(daemon, &wanted_ms);

	int ready = poll(&poller, 1, (int)MIN(wanted_ms, WATCH_MS));

	runtime_catch_up(thread_self());
	if (ready <= 0)
		return wanted_ms == 0;
	runtime_note_progress();
	return true;
}

void connection_serve(struct website *site, int socket)
{
	struct connection connection = { { .site = site, .socket = socket },
					 .deadline_ns =
						 clock_ns(CLOCK_MONOTONIC) + REQUEST_TIMEOUT_NS };
	/* A date would take the host's lock on the time zone. */
	struct MHD_Daemon *daemon = MHD_start_daemon(
		MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET | MHD_USE_SUPPRESS_DATE_NO_CLOCK, 0, NULL,
		NULL, on_request, &connection, MHD_OPTION_END);

	if (!daemon) {
		close(socket);
		return;
	}
	/* It takes the socket, even if it fails. It wants an address, and has no use for the
	 * client's. */
	MHD_add_connection(daemon, socket, &site->access.address.any, site->access.address_size);
	while (MHD_run(daemon) == MHD_YES && is_open(daemon) &&
	       clock_ns(CLOCK_MONOTONIC) < connection.deadline_ns)
		if (!wait_for_work(daemon) && !connection.has_reply &&
		    site->sink->recording->subscription.is_over)
			break;
	MHD_stop_daemon(daemon);
}
