#include "cli/collector.h"

#include "cli/cli.h"
#include "cli/target.h"
#include "control/acceptor.h"
#include "control/channel.h"
#include "control/wire.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

struct sender {
	struct member *member;
	struct batch_decoder decoder; /* has what its member has yet to get */
};

/* Stands for one whose socket is only waiting to be closed. */
static struct sender has_left;

struct collector {
	char secret[CHANNEL_SECRET_SIZE];
	int listener;
	struct acceptor acceptor;
	bool is_started;

	pthread_mutex_t lock; /* for the rest */
	struct family family;
	struct map senders; /* the connections that are open, by their socket + 1 */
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
static void cut_off(const struct collector *collector, int socket)
{
	if (collector->family.style.merges)
		send(socket, WIRE_MERGED, 1, MSG_DONTWAIT | MSG_NOSIGNAL);
	shutdown(socket, SHUT_RD);
}

static void pass_on(struct collector *collector, struct sender *sender)
{
	struct bundle newest;
	struct error error;

	cli_status(builder_take(&sender->decoder.builder, &newest, &error), &error);
	family_add(&collector->family, sender->member, newest);
}

static bool enter(struct collector *collector, int socket, const char *name, struct sender *sender)
{
	pthread_mutex_lock(&collector->lock);
	sender->member = family_member(&collector->family, channel_peer(socket).pid, name);

	bool has_entered =
		sender->member && map_put(&collector->senders, (uint64_t)socket + 1, sender);

	if (collector->is_finishing)
		cut_off(collector, socket);
	pthread_mutex_unlock(&collector->lock);
	return has_entered;
}

/* A process that was cut off learns from the hang-up that our files are written. */
static void leave(struct collector *collector, int socket, struct sender *sender)
{
	pthread_mutex_lock(&collector->lock);
	pass_on(collector, sender);
	batch_decoder_clear(&sender->decoder);
	if (collector->is_finishing) {
		map_put(&collector->senders, (uint64_t)socket + 1, &has_left);
	} else {
		map_remove(&collector->senders, (uint64_t)socket + 1);
		close(socket);
	}
	pthread_mutex_unlock(&collector->lock);
}

/* Holding the lock. The files that are written when a process's time is up depend on the others. */
static void end_member(struct collector *collector, struct sender *sender, bool time_is_up)
{
	pass_on(collector, sender);
	map_for_each(entry, &collector->senders)
		if (time_is_up && ((struct sender *)entry->value)->member)
			pass_on(collector, entry->value);
	family_complete(&collector->family, sender->member, time_is_up);
}

/* False once there are no more. */
static bool receive_message(struct collector *collector, int socket, struct sender *sender)
{
	struct wire_message message;
	struct error error;
	int err = wire_receive(socket, true, &message, NULL, &error);

	pthread_mutex_lock(&collector->lock);
	if (!err && message.type != WIRE_OK)
		err = wire_decode(&sender->decoder, &message, &error);
	else if (!err && strcmp(message.body, WIRE_MORE) != 0)
		end_member(collector, sender, strcmp(message.body, WIRE_TIME_UP) == 0);
	else if (!err)
		family_read_name(sender->member);
	pthread_mutex_unlock(&collector->lock);
	free(message.body);
	if (err && err != -ECONNRESET)
		cli_say("process %d: %s", sender->member->pid, error.text);
	return !err;
}

/* Its own library then writes its file. */
static void refuse_other_version(pid_t pid)
{
	struct target target;
	struct error error;

	if ((target_open(&target, pid, &error) ?: target_check(&target, &error)) == -EPROTO)
		cli_say("%s", error.text);
	target_close(&target);
}

static void serve(int socket, void *context)
{
	struct collector *collector = context;
	struct sender sender = { 0 };
	struct wire_message message;
	struct error unused;
	int err = wire_receive(socket, false, &message, NULL, &unused);
	char *rest = message.body;
	/* By the secret and not the user, since a child may have dropped its privileges. */
	bool is_descendant = !err && strcmp(strsep(&rest, " "), collector->secret) == 0 && rest;
	bool has_entered = false;

	if (is_descendant && message.type == WIRE_LOG)
		cli_say("%s", rest);
	else if (is_descendant && message.type == WIRE_JOIN &&
		 strcmp(strsep(&rest, " "), SIGWALK_VERSION) == 0)
		has_entered = enter(collector, socket, rest ?: "", &sender);
	else if (is_descendant)
		refuse_other_version(channel_peer(socket).pid);
	free(message.body);
	if (!has_entered) {
		close(socket);
		return;
	}
	while (receive_message(collector, socket, &sender))
		;
	leave(collector, socket, &sender);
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
	map_for_each(entry, &collector->senders)
		cut_off(collector, (int)entry->key - 1);
	pthread_mutex_unlock(&collector->lock);
	acceptor_stop(&collector->acceptor);
	acceptor_await_clients(&collector->acceptor);
}

int collector_finish(struct collector *collector, struct family_usage usage, struct error *error)
{
	if (collector->is_started)
		receive_the_rest(collector);

	int err = family_finish(&collector->family, usage, error);

	map_for_each(entry, &collector->senders)
		close((int)entry->key - 1);
	map_clear(&collector->senders);
	free(collector);
	return err;
}
