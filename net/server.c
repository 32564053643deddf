#include "net/server.h"

#include "net/connection.h"
#include "os/outage.h"
#include "os/thread.h"

#include <errno.h>
#include <netdb.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
	/* Further clients wait in the kernel's backlog. */
	MAX_CLIENTS = 16,
	BACKLOG = 64,
	/* How soon a listening socket that the host closed is noticed. */
	WATCH_MS = 1000,
	RETRY_MS = 100,
};

struct client {
	struct server *server;
	struct fd socket;
	pthread_t thread;
	bool has_thread;     /* to be joined; the accepting thread's */
	atomic_bool is_busy; /* its thread's last store */
};

struct server {
	struct site site;
	struct fd listener;
	pthread_t thread;
	bool has_thread;
	struct outage outage;
	struct client clients[MAX_CLIENTS];
};

static int open_listener(struct server *server, struct error *error)
{
	struct access *access = &server->site.access;
	int err =
		fd_adopt(&server->listener, socket(access->address.any.sa_family,
						   SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
	int listener = fd_get(&server->listener);

	/* getsockname: having lost port 0, we come back on the same real one. */
	if (!err && (setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) ||
		     bind(listener, &access->address.any, access->address_size) ||
		     listen(listener, BACKLOG) ||
		     getsockname(listener, &access->address.any, &access->address_size)))
		err = -errno;
	if (!err)
		return 0;
	fd_close(&server->listener);
	return error_set(error, -err, "cannot listen on %s: %s", server->site.host->options->listen,
			 strerror(-err));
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

int server_open(const struct net_host *host, struct server **opened, struct error *error)
{
	struct server *server = calloc(1, sizeof(*server));

	if (!server)
		return error_from_errno(error, "cannot listen");
	server->site.host = host;

	int err = access_init(&server->site.access, host->options, error);
	/* The port is at the same place in both families. */
	bool picks_port = server->site.access.address.v4.sin_port == 0;

	if (!err)
		err = open_listener(server, error);
	if (err) {
		free(server);
		return err;
	}
	if (picks_port)
		announce(&server->site.access);
	*opened = server;
	return 0;
}

static void *serve_client(void *argument)
{
	struct client *client = argument;

	connection_serve(&client->server->site, &client->socket);
	client->is_busy = false;
	return NULL;
}

static void join_client(struct client *client)
{
	if (client->has_thread)
		pthread_join(client->thread, NULL);
	client->has_thread = false;
}

static struct client *find_free_client(struct server *server)
{
	for (struct client *client = server->clients; client < server->clients + MAX_CLIENTS;
	     client++)
		if (!client->is_busy) {
			join_client(client);
			return client;
		}
	return NULL;
}

/* False if there is no room for a client now: ours are all busy, or the host is at a limit. */
static bool admit(struct server *server)
{
	struct client *client = find_free_client(server);

	if (!client || fd_adopt(&client->socket, accept4(fd_get(&server->listener), NULL, NULL,
							 SOCK_NONBLOCK | SOCK_CLOEXEC)))
		return false;
	client->server = server;
	client->is_busy = true;
	client->has_thread = !thread_start(&client->thread, "sigwalk-http", serve_client, client);
	if (!client->has_thread) {
		fd_close(&client->socket);
		client->is_busy = false;
	}
	return client->has_thread;
}

static void release(struct server *server)
{
	if (server->site.cumulative) {
		struct bundle rest = server->site.host->recording_stop(server->site.cumulative);

		bundle_clear(&rest);
	}
	fd_close(&server->listener);
}

static void *accept_clients(void *argument)
{
	struct server *server = argument;
	struct error error;

	while (!server->site.is_closing) {
		struct pollfd listener = { .fd = fd_get(&server->listener), .events = POLLIN };

		if (listener.fd < 0 && open_listener(server, &error) != 0) {
			outage_report(&server->outage, error.text, "still trying");
			poll(NULL, 0, RETRY_MS);
		} else if (listener.fd >= 0 && poll(&listener, 1, WATCH_MS) > 0 &&
			   !server->site.is_closing && !admit(server)) {
			poll(NULL, 0, RETRY_MS);
		}
	}
	for (size_t i = 0; i < MAX_CLIENTS; i++)
		join_client(&server->clients[i]);
	release(server);
	return NULL;
}

int server_start(struct server *server, struct error *error)
{
	const struct net_host *host = server->site.host;
	struct sampling wants = host->options->sampling;
	int err = 0;

	wants.events &= CUMULATIVE_EVENTS;
	if (wants.events)
		err = host->recording_start(&wants, &server->site.cumulative, error);
	if (!err && (err = thread_start(&server->thread, "sigwalk-listen", accept_clients, server)))
		error_set(error, -err, "cannot start a thread: %s", strerror(-err));
	server->has_thread = !err;
	return err;
}

void server_interrupt(struct server *server)
{
	server->site.is_closing = true;
	/* Wakes the accepting thread, and frees the port at once. */
	shutdown(fd_get(&server->listener), SHUT_RDWR);
}

bool server_stop(struct server *server, uint64_t deadline_ns)
{
	if (!server->has_thread)
		release(server);
	else if (!thread_join_by(server->thread, deadline_ns))
		return false;
	free(server);
	return true;
}

void server_abandon(struct server *server)
{
	fd_close(&server->listener);
	for (size_t i = 0; i < MAX_CLIENTS; i++)
		fd_close(&server->clients[i].socket);
}
