#include "control/client.h"

#include "control/channel.h"
#include "os/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define PATIENCE (60 * SECOND)

/* Anyone can make a socket with a fitting name, but not with the process's credentials. */
static int connect_if_genuine(const struct process *process, const char *name, struct fd *socket,
			      struct error *error)
{
	struct ucred peer;
	/* Inside a user namespace, our root is an unmapped user. */
	bool is_foreign = process_differs(process, "ns/user");
	int err = is_foreign ? process_become(process, error) : 0;

	if (err)
		return err;
	err = channel_connect(name, PATIENCE, socket, &peer, error);
	if (is_foreign)
		process_unbecome();
	if (!err && peer.pid == process->pid)
		return 0;
	fd_close(socket);
	return -ENOENT;
}

static int connect_from_here(const struct process *process, const char *name, struct fd *socket,
			     struct error *error)
{
	if (!process_differs(process, "ns/net"))
		return connect_if_genuine(process, name, socket, error);

	int ours = open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC);
	int theirs = openat(process->directory, "ns/net", O_RDONLY | O_CLOEXEC);
	int err;

	if (setns(theirs, CLONE_NEWNET) == 0) {
		err = connect_if_genuine(process, name, socket, error);
		setns(ours, CLONE_NEWNET);
	} else {
		err = error_set(error, EPERM,
				"process %d is in another network namespace: run sigwalk as root "
				"with CAP_SYS_ADMIN, or inside the container",
				process->pid);
	}
	close(theirs);
	close(ours);
	return err;
}

int client_connect(const struct process *process, struct fd *socket, struct error *error)
{
	static const char listening[] = " 00010000 "; /* the Flags column */
	FILE *sockets = process_file(process, "net/unix");
	char prefix[32], line[256];
	int err = -ENOENT;

	snprintf(prefix, sizeof(prefix), " @" CHANNEL_PROCESS_PREFIX, process->inner_pid);
	while (err == -ENOENT && sockets && fgets(line, sizeof(line), sockets)) {
		char *name = strstr(line, prefix);

		if (name && strstr(line, listening)) {
			name[strcspn(name, "\n")] = '\0';
			err = connect_from_here(process, name + strlen(" @"), socket, error);
		}
	}
	if (sockets)
		fclose(sockets);
	if (err == -ENOENT)
		error_set(error, ENOENT, "sigwalk is not loaded in process %d", process->pid);
	return err;
}

int client_ask(const struct fd *socket, enum wire_type type, const char *text,
	       struct bundle *bundle, char **answer, struct error *error)
{
	int err = wire_send(socket, type, text, error);

	/* A process that refuses us says why, and closes without reading. */
	if (err && err != -ECONNRESET)
		return err;
	return wire_receive_batch(socket, bundle, answer, error);
}
