#include "agent/engine/server.h"

#include "agent/engine/engine.h"
#include "agent/engine/request.h"
#include "control/channel.h"
#include "control/wire.h"
#include "platform/os/clock.h"

#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#define TIMEOUT (20 * SECOND)

static void refuse(int socket, const char *reason)
{
	struct error unused;

	wire_send(socket, WIRE_ERROR, reason, NULL, &unused);
}

static void turn_away(int socket)
{
	refuse(socket, "the process has too many clients: try again when one has ended");
}

/* Another user is refused at once, and costs no thread. */
static bool has_request(int socket)
{
	struct ucred peer = channel_peer(socket);

	if (channel_trusts(&peer))
		return wire_has_request(socket);
	refuse(socket, "only the process's owner and root may profile it");
	shutdown(socket, SHUT_RDWR);
	return false;
}

static void serve(int socket, void *context)
{
	struct engine *engine = context;

	channel_set_timeout(socket, TIMEOUT);
	/* Before the check, so that an exit either waits for this client or is seen. */
	engine->busy++;
	if (engine->stream.is_closed)
		refuse(socket, "the process is exiting");
	else
		request_serve(engine, socket);
	close(socket);
	runtime_count_down(&engine->busy);
}

static const struct acceptor_service service = {
	.name = "sigwalk-control",
	.client_name = "sigwalk-client",
	.max_clients = 64,
	.has_request = has_request,
	.turn_away = turn_away,
	.serve = serve,
};

static void start_serving(struct engine *engine)
{
	struct server *server = &engine->server;
	struct error error;
	int err = acceptor_start(&server->acceptor, &service, engine, server->listener, &error);

	server->state = err ? SERVER_CLOSED : SERVER_SERVING;
	if (err)
		log_line("%s", error.text);
}

static void listen_for_clients(struct engine *engine)
{
	struct server *server = &engine->server;
	char prefix[32], name[CHANNEL_NAME_SIZE];
	struct error error;

	snprintf(prefix, sizeof(prefix), CHANNEL_PROCESS_PREFIX, getpid());
	server->listener = channel_listen(prefix, name, &error);
	if (server->listener < 0)
		log_line("%s", error.text);
	else if (engine->is_descendant)
		server->state = SERVER_LISTENING;
	else
		start_serving(engine);
}

void server_open(struct engine *engine)
{
	struct server *server = &engine->server;

	pthread_mutex_lock(&server->lock);
	server->opens_at_ns = 0;
	if (server->state == SERVER_CLOSED && !server->is_off && !engine->stream.is_closed)
		listen_for_clients(engine);
	pthread_mutex_unlock(&server->lock);
}

void server_tend(struct engine *engine)
{
	struct server *server = &engine->server;

	if (pthread_mutex_trylock(&server->lock) != 0)
		return;

	bool is_due = server->opens_at_ns && clock_ns(CLOCK_MONOTONIC) >= server->opens_at_ns;

	if (server->state == SERVER_LISTENING &&
	    poll(&(struct pollfd){ server->listener, .events = POLLIN }, 1, 0) > 0)
		start_serving(engine);
	pthread_mutex_unlock(&server->lock);
	if (is_due)
		server_open(engine);
}

void server_close(struct engine *engine)
{
	struct server *server = &engine->server;

	pthread_mutex_lock(&server->lock);
	if (server->state == SERVER_SERVING)
		acceptor_stop(&server->acceptor);
	else if (server->state == SERVER_LISTENING)
		close(server->listener);
	server->state = SERVER_CLOSED;
	pthread_mutex_unlock(&server->lock);
}

void server_turn_off(struct engine *engine)
{
	engine->server.is_off = true;
	server_close(engine);
}
