#include "agent/engine/server.h"

#include "agent/engine/engine.h"
#include "agent/engine/request.h"
#include "control/channel.h"
#include "control/wire.h"
#include "platform/os/clock.h"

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
	engine->busy--;
}

static const struct acceptor_service service = {
	.name = "sigwalk-control",
	.client_name = "sigwalk-client",
	.max_clients = 64,
	.has_request = has_request,
	.turn_away = turn_away,
	.serve = serve,
};

static int listen_for_clients(struct engine *engine, struct error *error)
{
	char prefix[32], name[CHANNEL_NAME_SIZE];

	snprintf(prefix, sizeof(prefix), CHANNEL_PROCESS_PREFIX, getpid());

	int listener = channel_listen(prefix, name, error);

	return listener < 0 ? listener
			    : acceptor_start(&engine->server.acceptor, &service, engine, listener,
					     error);
}

void server_open(struct engine *engine)
{
	struct server *server = &engine->server;
	struct error error;

	pthread_mutex_lock(&server->lock);
	if (!server->is_open && !server->is_off && !engine->stream.is_closed) {
		server->is_open = listen_for_clients(engine, &error) == 0;
		if (!server->is_open)
			log_line("%s", error.text);
	}
	pthread_mutex_unlock(&server->lock);
}

void server_close(struct engine *engine)
{
	struct server *server = &engine->server;

	pthread_mutex_lock(&server->lock);
	if (server->is_open)
		acceptor_stop(&server->acceptor);
	server->is_open = false;
	pthread_mutex_unlock(&server->lock);
}

void server_turn_off(struct engine *engine)
{
	engine->server.is_off = true;
	server_close(engine);
}
