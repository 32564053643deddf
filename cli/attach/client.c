#include "cli/attach/client.h"

#include "control/channel.h"
#include "platform/os/clock.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define TIMEOUT (60 * SECOND)

/* Anyone can make a socket with a fitting name, but not with the process's credentials. */
static int connect_if_genuine(const struct process *process, const char *name, int unconnected,
			      struct error *error)
{
	/* Inside a user namespace, our root is an unmapped user. */
	bool is_foreign = process_differs(process, "ns/user");
	int err = is_foreign ? process_become(process, error) : 0;

	if (err) {
		descriptors_close(&unconnected);
		return err;
	}

	int socket = channel_connect(name, unconnected, TIMEOUT, error);

	if (is_foreign)
		process_unbecome();
	if (socket >= 0 && channel_peer(socket).pid == process->pid)
		return socket;
	descriptors_close(&socket);
	return -ENOENT;
}

static int connect_from_here(const struct process *process, const char *name, struct error *error)
{
	if (!process_differs(process, "ns/net"))
		return connect_if_genuine(process, name, -1, error);

	int theirs = process_open_socket(process, AF_UNIX);

	if (theirs < 0)
		return error_set(error, EPERM,
				 "process %d is in another network namespace: run sigwalk as root "
				 "with CAP_SYS_ADMIN, or inside the container",
				 process->pid);
	return connect_if_genuine(process, name, theirs, error);
}

int client_connect(const struct process *process, struct error *error)
{
	static const char listening[] = " 00010000 "; /* the Flags column */
	FILE *sockets = process_file(process, "net/unix");
	char prefix[32], line[256];
	int socket = -ENOENT;

	snprintf(prefix, sizeof(prefix), " @" CHANNEL_PROCESS_PREFIX, process->inner_pid);
	while (socket == -ENOENT && sockets && fgets(line, sizeof(line), sockets)) {
		char *name = strstr(line, prefix);

		if (name && strstr(line, listening)) {
			name[strcspn(name, "\n")] = '\0';
			socket = connect_from_here(process, name + strlen(" @"), error);
		}
	}
	if (sockets)
		fclose(sockets);
	if (socket == -ENOENT)
		error_set(error, ENOENT, "sigwalk is not loaded in process %d", process->pid);
	return socket;
}

int client_ask(int socket, const struct client_request *request, struct bundle *bundle,
	       char **answer, struct error *error)
{
	int err = wire_send(socket, request->type, request->text, &request->files, error);

	/* A process that refuses us says why, and closes without reading. */
	if (err && err != -ECONNRESET)
		return err;

	struct batch_decoder decoder = { 0 };
	char *text = NULL;

	err = wire_receive_reply(socket, &decoder, &text, error);
	if (!err && bundle)
		err = builder_take(&decoder.builder, bundle, error);
	batch_decoder_clear(&decoder);
	if (answer)
		*answer = text;
	else
		free(text);
	return err;
}
