/* client.h - reaches the control channel of another process. Context: the command line. */
#pragma once

#include "control/wire.h"
#include "platform/os/process.h"

struct client_request {
	enum wire_type type;
	const char *text;
	struct descriptor_list files;
};

/* Returns a socket, or -errno: -ENOENT if the process has no channel. */
int client_connect(const struct process *process, struct error *error);

/* Sends a request and takes the first reply: its profiles, and its text, to be freed. `bundle` and
 * `answer` may be NULL. */
int client_ask(int socket, const struct client_request *request, struct bundle *bundle,
	       char **answer, struct error *error);
