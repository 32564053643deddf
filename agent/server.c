#include "agent/server.h"

#include "agent/last_thread.h"
#include "agent/request.h"
#include "control/channel.h"
#include "control/wire.h"
#include "os/clock.h"
#include "os/thread.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PATIENCE (20 * SECOND)

enum {
	MAX_CLIENTS = 16,
	WATCH_PERIOD_MS = 1000,
};

struct client {
	atomic_bool is_busy; /* while set, its thread owns the socket */
	struct fd socket;
};

static atomic_bool is_started, is_closing;
static struct fd listener;
static struct client clients[MAX_CLIENTS];

static int open_listener(struct error *error)
{
	char prefix[32], name[CHANNEL_NAME_SIZE];

	snprintf(prefix, sizeof(prefix), CHANNEL_PROCESS_PREFIX, getpid());
	return channel_listen(prefix, name, &listener, error);
}

static void *serve_client(void *argument)
{
	struct client *client = argument;

	pthread_detach(pthread_self());
	request_serve(&client->socket, &is_closing);
	fd_close(&client->socket);
	atomic_store(&client->is_busy, false);
	return NULL;
}

/* Returns why not, or NULL. */
static const char *admit(const struct fd *socket, const struct ucred *peer)
{
	struct client *client = clients;
	pthread_t thread;

	if (!channel_trusts(peer))
		return "only the process's owner and root may profile it";
	while (client < clients + MAX_CLIENTS && atomic_load(&client->is_busy))
		client++;
	if (client == clients + MAX_CLIENTS)
		return "the process has too many clients: try again when one has ended";
	client->socket = *socket;
	/* Before the check, so that server_close either waits for this client or is seen. */
	atomic_store(&client->is_busy, true);

	bool is_too_late = atomic_load(&is_closing);

	if (!is_too_late && !thread_start(&thread, "sigwalk-client", serve_client, client))
		return NULL;
	atomic_store(&client->is_busy, false);
	return is_too_late ? "the process is exiting" : "the process cannot start a thread";
}

static void accept_client(void)
{
	struct fd socket = { 0 };
	struct error unused;
	struct ucred peer;
	int err = channel_accept(&listener, PATIENCE, &socket, &peer);

	if (err) {
		/* Out of descriptors, the listener stays ready: do not spin on it. */
		if (err != -EAGAIN)
			poll(NULL, 0, WATCH_PERIOD_MS / 10);
		return;
	}

	const char *refusal = admit(&socket, &peer);

	if (refusal) {
		wire_send(&socket, WIRE_ERROR, refusal, &unused);
		fd_close(&socket);
	}
}

static void *run(void *unused)
{
	struct error ignored;

	while (!last_thread_has_ended()) {
		/* Daemons close every descriptor. */
		if (fd_get(&listener) < 0)
			open_listener(&ignored);

		struct pollfd ready = { .fd = fd_get(&listener), .events = POLLIN };

		if (poll(&ready, 1, WATCH_PERIOD_MS) > 0 && fd_get(&listener) >= 0)
			accept_client();
	}
	/* What libc would have done, had our threads not kept the process alive. */
	exit(0);
	return unused;
}

int server_start(struct error *error)
{
	pthread_t thread;

	if (atomic_exchange(&is_started, true))
		return 0;

	int err = open_listener(error);
	int thread_err = thread_start(&thread, "sigwalk-control", run, NULL);

	if (!thread_err)
		return err;
	fd_close(&listener);
	atomic_store(&is_started, false);
	return error_set(error, -thread_err, "cannot start a thread: %s", strerror(-thread_err));
}

void server_close(uint64_t deadline_ns)
{
	atomic_store(&is_closing, true);
	for (size_t i = 0; i < MAX_CLIENTS; i++)
		while (atomic_load(&clients[i].is_busy) && clock_ns(CLOCK_MONOTONIC) < deadline_ns)
			usleep(1000);
}

void server_forked(void)
{
	fd_close(&listener);
	for (size_t i = 0; i < MAX_CLIENTS; i++)
		if (atomic_exchange(&clients[i].is_busy, false))
			fd_close(&clients[i].socket);
	atomic_store(&is_started, false);
	atomic_store(&is_closing, false);
}
