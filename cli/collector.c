#include "cli/collector.h"

#include "cli/family.h"
#include "control/channel.h"
#include "control/wire.h"
#include "os/clock.h"
#include "os/thread.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define PATIENCE (5 * SECOND)

struct collector {
	struct family family; /* the thread's, while it runs */
	char secret[CHANNEL_SECRET_SIZE];
	struct fd listener;
	int finish_event;
	pthread_t thread;
	bool is_started;
};

int collector_open(struct options *options, struct collector **collector, struct error *error)
{
	struct collector *opened = calloc(1, sizeof(*opened));
	char name[CHANNEL_NAME_SIZE], value[sizeof(options->collector)];

	if (!opened || (opened->finish_event = eventfd(0, EFD_CLOEXEC)) < 0) {
		free(opened);
		return error_from_errno(error, "cannot start recording");
	}

	int err = channel_secret(opened->secret, error)
			  ?: channel_listen("sigwalk/record/", name, &opened->listener, error);

	if (!err) {
		snprintf(value, sizeof(value), "%s:%s", name, opened->secret);
		err = options_set(options, "collector", value, error);
	}
	if (err) {
		free(opened);
		return err;
	}
	opened->family.options = options;
	*collector = opened;
	return 0;
}

/* By the secret and not the user, since a child may have dropped its privileges. */
static bool is_descendant(const struct collector *collector, const struct fd *socket)
{
	struct error unused;
	enum wire_type type;
	char *secret;

	if (wire_receive(socket, &type, &secret, &unused))
		return false;

	bool knows_secret = type == WIRE_HELLO && strcmp(secret, collector->secret) == 0;

	free(secret);
	return knows_secret;
}

static void receive(struct collector *collector, const struct fd *socket, pid_t pid)
{
	struct member *member = family_member(&collector->family, pid);
	struct error unused;
	char *state;

	if (!member || wire_receive_batch(socket, &member->bundle, &state, &unused))
		return;
	member->is_complete = strcmp(state, WIRE_SLICE) != 0;
	wire_send_batch(socket, NULL, "", &unused);
	if (strcmp(state, WIRE_TIME_UP) == 0)
		family_save_early(&collector->family, member);
	free(state);
}

static void *run(void *argument)
{
	struct collector *collector = argument;
	struct pollfd ready[] = { { .fd = collector->finish_event, .events = POLLIN },
				  { .fd = fd_get(&collector->listener), .events = POLLIN } };

	while (poll(ready, 2, -1) < 0 || !ready[0].revents) {
		struct fd socket = { 0 };
		struct ucred peer;

		if (!channel_accept(&collector->listener, PATIENCE, &socket, &peer) &&
		    is_descendant(collector, &socket))
			receive(collector, &socket, peer.pid);
		fd_close(&socket);
	}
	return NULL;
}

int collector_start(struct collector *collector, pid_t first, struct error *error)
{
	collector->family.first = first;

	int err = thread_start(&collector->thread, "collector", run, collector);

	collector->is_started = !err;
	if (!err)
		return 0;
	/* Each process then writes its own file. */
	fd_close(&collector->listener);
	return error_set(error, -err, "cannot start a thread: %s", strerror(-err));
}

int collector_finish(struct collector *collector, uint64_t cpu_ns, struct error *error)
{
	eventfd_write(collector->finish_event, 1);
	if (collector->is_started)
		pthread_join(collector->thread, NULL);

	int err = family_finish(&collector->family, cpu_ns, error);

	/* Only now does a process that outlives us learn to write its own, fuller file. */
	fd_close(&collector->listener);
	close(collector->finish_event);
	free(collector);
	return err;
}
