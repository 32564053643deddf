/* acceptor.h - serves the clients of a listening socket side by side. Context: thread.
 *
 * A client gets a thread only once its request has come. Until then it costs one descriptor, for a
 * few seconds or until newer clients need the room, so a silent one delays nobody. */
#pragma once

#include "platform/base/error.h"
#include "platform/os/thread.h"

#include <stdatomic.h>
#include <stdbool.h>

struct acceptor_service {
	const char *name, *client_name; /* of the threads */
	unsigned max_clients;		/* that are being served */
	/* These two must not wait. */
	bool (*has_request)(int socket);
	void (*turn_away)(int socket); /* for want of a thread; may be NULL */
	/* On a thread of its own. It closes the socket. */
	void (*serve)(int socket, void *context);
};

struct acceptor {
	const struct acceptor_service *service;
	void *context;
	int listener, poller;
	struct joinable thread;
	atomic_bool is_stopping;
	atomic_uint clients; /* that are being served */

	/* A ring in order of arrival, whose indexes only grow. */
	struct waiting_client *waiting;
	size_t capacity, oldest, next;
};

/* Takes over a listener that never blocks, on failure too. */
int acceptor_start(struct acceptor *acceptor, const struct acceptor_service *service, void *context,
		   int listener, struct error *error);

/* Refuses new clients, serves those whose request has come, and drops the rest. It does not wait
 * for the clients' threads: the acceptor must stay until there are none. */
void acceptor_stop(struct acceptor *acceptor);
void acceptor_await_clients(const struct acceptor *acceptor);
