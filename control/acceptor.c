#include "control/acceptor.h"

#include "platform/base/array.h"
#include "platform/os/clock.h"
#include "platform/os/descriptors.h"
#include "platform/os/runtime.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

#define REQUEST_TIMEOUT (5 * SECOND)
#define PAUSE_WHEN_SHORT (50 * MILLISECOND)
#define LISTENER UINT64_MAX
#define WAKE_EVENT (UINT64_MAX - 1)

enum {
	MAX_WAITING = 1024,
	DESCRIPTOR_SHARE = 4,
	ACCEPTED_AT_ONCE = 64,
	CATCH_UP_MS = 1000,
};

struct waiting_client {
	int socket; /* negative once it has left the ring */
	uint64_t deadline_ns;
};

struct served_client {
	struct acceptor *acceptor;
	int socket;
};

static void *serve(void *argument)
{
	struct served_client client = *(struct served_client *)argument;

	free(argument);
	client.acceptor->service->serve(client.socket, client.acceptor->context);
	client.acceptor->clients--;
	return NULL;
}

static void hand_over(struct acceptor *acceptor, int socket)
{
	const struct acceptor_service *service = acceptor->service;
	struct served_client *client =
		acceptor->clients++ < service->max_clients ? malloc(sizeof(*client)) : NULL;

	if (client) {
		*client = (struct served_client){ acceptor, socket };
		if (thread_start(NULL, service->client_name, serve, client) == 0)
			return;
	}
	free(client);
	acceptor->clients--;
	if (service->turn_away)
		service->turn_away(socket);
	close(socket);
}

static struct waiting_client *waiting_at(const struct acceptor *acceptor, size_t index)
{
	return &acceptor->waiting[index % acceptor->capacity];
}

static void check_on(struct acceptor *acceptor, struct waiting_client *client, bool is_last_chance)
{
	if (client->socket < 0)
		return;
	/* So that a client which thinks it has sent its request is right. */
	if (acceptor->is_stopping)
		shutdown(client->socket, SHUT_RD);
	if (acceptor->service->has_request(client->socket)) {
		epoll_ctl(acceptor->poller, EPOLL_CTL_DEL, client->socket, NULL);
		hand_over(acceptor, client->socket);
		client->socket = -1;
	} else if (is_last_chance) {
		descriptors_close(&client->socket);
	}
}

static void drop_oldest(struct acceptor *acceptor)
{
	check_on(acceptor, waiting_at(acceptor, acceptor->oldest++), true);
}

/* False if there was none to take. */
static bool accept_one(struct acceptor *acceptor)
{
	int socket = accept4(acceptor->listener, NULL, NULL, SOCK_CLOEXEC);

	if (socket < 0)
		return errno == ECONNABORTED;
	if (acceptor->next - acceptor->oldest == acceptor->capacity)
		drop_oldest(acceptor);

	struct epoll_event wanted = { EPOLLIN | EPOLLRDHUP | EPOLLET, { .u64 = acceptor->next } };
	struct waiting_client *client = waiting_at(acceptor, acceptor->next++);

	*client = (struct waiting_client){ socket, clock_ns(CLOCK_MONOTONIC) + REQUEST_TIMEOUT };
	check_on(acceptor, client,
		 epoll_ctl(acceptor->poller, EPOLL_CTL_ADD, socket, &wanted) != 0);
	return true;
}

static void accept_some(struct acceptor *acceptor)
{
	for (int i = 0; i < ACCEPTED_AT_ONCE; i++) {
		if (accept_one(acceptor))
			continue;
		/* Out of descriptors, the listener stays ready: do not spin on it. */
		if (errno != EAGAIN && acceptor->oldest < acceptor->next)
			drop_oldest(acceptor);
		else if (errno != EAGAIN && !acceptor->is_stopping)
			thread_sleep(PAUSE_WHEN_SHORT);
		return;
	}
}

/* Returns the milliseconds until the next deadline, or -1 if there is none. */
static int drop_overdue(struct acceptor *acceptor)
{
	for (uint64_t now = clock_ns(CLOCK_MONOTONIC); acceptor->oldest < acceptor->next;) {
		const struct waiting_client *client = waiting_at(acceptor, acceptor->oldest);

		if (client->socket >= 0 && client->deadline_ns > now)
			return (int)((client->deadline_ns - now) / MILLISECOND) + 1;
		drop_oldest(acceptor);
	}
	return -1;
}

static void *run(void *argument)
{
	struct acceptor *acceptor = argument;
	struct epoll_event ready[16];

	thread_set_background();
	/* To follow the host's credentials. The event is in the bare threads' table. */
	if (thread_is_bare())
		epoll_ctl(acceptor->poller, EPOLL_CTL_ADD, following_wake_event(),
			  &(struct epoll_event){ EPOLLIN | EPOLLET, { .u64 = WAKE_EVENT } });
	while (!acceptor->is_stopping) {
		unsigned longest_ms = thread_self() && !thread_is_bare() ? CATCH_UP_MS : UINT_MAX;
		unsigned due_ms = (unsigned)drop_overdue(acceptor);

		runtime_catch_up(thread_self());

		int count = epoll_wait(acceptor->poller, ready, ARRAY_COUNT(ready),
				       (int)MIN(due_ms, longest_ms));

		for (int i = 0; i < count; i++) {
			uint64_t index = ready[i].data.u64;

			if (index == LISTENER)
				accept_some(acceptor);
			else if (index != WAKE_EVENT && index >= acceptor->oldest)
				check_on(acceptor, waiting_at(acceptor, index),
					 ready[i].events & (EPOLLRDHUP | EPOLLHUP | EPOLLERR));
		}
	}
	shutdown(acceptor->listener, SHUT_RDWR);
	while (accept_one(acceptor))
		;
	while (acceptor->oldest < acceptor->next)
		drop_oldest(acceptor);
	return NULL;
}

static void release(struct acceptor *acceptor)
{
	descriptors_close(&acceptor->listener);
	descriptors_close(&acceptor->poller);
	free(acceptor->waiting);
}

int acceptor_start(struct acceptor *acceptor, const struct acceptor_service *service, void *context,
		   int listener, struct error *error)
{
	size_t capacity = descriptors_affordable(DESCRIPTOR_SHARE, MAX_WAITING);
	struct epoll_event wanted = { EPOLLIN, { .u64 = LISTENER } };

	*acceptor = (struct acceptor){ .service = service,
				       .context = context,
				       .listener = listener,
				       .waiting = malloc(capacity * sizeof(*acceptor->waiting)),
				       .poller = epoll_create1(EPOLL_CLOEXEC),
				       .capacity = capacity };

	int err = acceptor->waiting && acceptor->poller >= 0 &&
				  epoll_ctl(acceptor->poller, EPOLL_CTL_ADD, listener, &wanted) == 0
			  ? thread_start(&acceptor->thread, service->name, run, acceptor)
			  : -errno;

	if (!err)
		return 0;
	release(acceptor);
	return error_set(error, -err, "cannot serve clients: %s", strerror(-err));
}

void acceptor_stop(struct acceptor *acceptor)
{
	acceptor->is_stopping = true;
	/* This wakes the thread. */
	shutdown(acceptor->listener, SHUT_RDWR);
	thread_join(&acceptor->thread);
	release(acceptor);
}

void acceptor_await_clients(const struct acceptor *acceptor)
{
	for (uint64_t pause = 50 * MICROSECOND; acceptor->clients > 0;
	     pause += pause < 50 * MILLISECOND ? pause / 4 : 0)
		thread_sleep(pause);
}
