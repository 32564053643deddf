#include "cli/collector.h"

#include "cli/cli.h"
#include "control/acceptor.h"
#include "control/channel.h"
#include "control/wire.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

struct collector {
	char secret[CHANNEL_SECRET_SIZE];
	int listener;
	struct acceptor acceptor;
	bool is_started;

	pthread_mutex_t lock; /* for the rest */
	struct family family;
	struct map sockets; /* of the processes that are sending, by number + 1 */
	bool is_finishing;
};

int collector_open(struct options *options, struct family_style style, struct collector **collector,
		   struct error *error)
{
	struct collector *opened = calloc(1, sizeof(*opened));
	char name[CHANNEL_NAME_SIZE], value[sizeof(options->collector)];

	if (!opened)
		return error_from_errno(error, "cannot start recording");
	opened->listener = channel_secret(opened->secret, error)
				   ?: channel_listen("sigwalk/record/", name, error);
	snprintf(value, sizeof(value), "%s:%s", opened->listener < 0 ? "" : name, opened->secret);

	int err = opened->listener < 0 ? opened->listener
				       : options_set(options, "collector", value, error);

	if (err) {
		free(opened);
		return err;
	}
	opened->family.options = options;
	opened->family.style = style;
	*collector = opened;
	return 0;
}

/* From here on its sends fail, and what it has sent can still be read. */
static void cut_off(int socket)
{
	shutdown(socket, SHUT_RD);
}

static struct member *enter(struct collector *collector, int socket, const char *name)
{
	pthread_mutex_lock(&collector->lock);

	struct member *member = family_member(&collector->family, channel_peer(socket).pid, name);

	if (member && !map_put(&collector->sockets, (uint64_t)socket + 1, member))
		member = NULL;
	if (collector->is_finishing)
		cut_off(socket);
	pthread_mutex_unlock(&collector->lock);
	return member;
}

/* A process that was cut off learns from the hang-up that our files are written. */
static void leave(struct collector *collector, int socket)
{
	pthread_mutex_lock(&collector->lock);
	if (!collector->is_finishing) {
		map_remove(&collector->sockets, (uint64_t)socket + 1);
		close(socket);
	}
	pthread_mutex_unlock(&collector->lock);
}

/* False once there are no more. `member` is NULL for samples that are not wanted. */
static bool receive_batch(struct collector *collector, int socket, struct member *member)
{
	struct bundle slices = { 0 };
	struct error unused;
	char *state = NULL;
	bool is_whole = wire_receive_batch(socket, &slices, &state, &unused) == 0;

	pthread_mutex_lock(&collector->lock);
	if (is_whole && member)
		family_add(&collector->family, member, slices, state);
	else
		bundle_clear(&slices);
	pthread_mutex_unlock(&collector->lock);
	free(state);
	return is_whole;
}

static void receive_slices(struct collector *collector, int socket, struct member *member)
{
	member->senders++;
	while (receive_batch(collector, socket, member))
		;
	member->senders--;
}

/* A copy of version 0.1 samples for itself even beside a newer one, which has it covered. */
static void receive_from_old_library(struct collector *collector, int socket, struct member *member)
{
	struct error unused;

	if (receive_batch(collector, socket, member->senders ? NULL : member))
		wire_send_batch(socket, NULL, "", &unused);
}

static void serve(int socket, void *context)
{
	struct collector *collector = context;
	struct member *member = NULL;
	struct error unused;
	enum wire_type type;
	char *text;
	int err = wire_receive(socket, &type, &text, NULL, &unused);
	char *rest = text;
	/* By the secret and not the user, since a child may have dropped its privileges. */
	bool is_descendant = !err && strcmp(strsep(&rest, " "), collector->secret) == 0;

	if (is_descendant && type == WIRE_LOG)
		cli_say("%s", rest ?: "");
	else if (is_descendant && (type == WIRE_JOIN || type == WIRE_HELLO))
		member = enter(collector, socket, rest ?: "");
	free(text);
	if (!member) {
		close(socket);
		return;
	}
	(type == WIRE_JOIN ? receive_slices : receive_from_old_library)(collector, socket, member);
	leave(collector, socket);
}

static const struct acceptor_service service = {
	.name = "collector",
	.client_name = "receiver",
	.max_clients = 8192,
	.has_request = wire_has_request,
	.serve = serve,
};

int collector_start(struct collector *collector, pid_t first, struct error *error)
{
	struct rlimit limit;

	/* Each process that is sending takes a descriptor. The command has its own limit by now. */
	if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
	collector->family.first = first;

	/* On failure, each process writes its own file. */
	int err = acceptor_start(&collector->acceptor, &service, collector, collector->listener,
				 error);

	collector->is_started = !err;
	return err;
}

static void receive_the_rest(struct collector *collector)
{
	pthread_mutex_lock(&collector->lock);
	collector->is_finishing = true;
	map_for_each(entry, &collector->sockets)
		cut_off((int)entry->key - 1);
	pthread_mutex_unlock(&collector->lock);
	acceptor_stop(&collector->acceptor);
	acceptor_await_clients(&collector->acceptor);
}

int collector_finish(struct collector *collector, struct family_usage usage, struct error *error)
{
	if (collector->is_started)
		receive_the_rest(collector);

	int err = family_finish(&collector->family, usage, error);

	map_for_each(entry, &collector->sockets)
		close((int)entry->key - 1);
	map_clear(&collector->sockets);
	free(collector);
	return err;
}
