/* channel.h - the sockets that the control messages travel on. Context: thread.
 *
 * They are abstract Unix sockets with random names. There is no file to plant, replace or leave
 * behind, and no name to take first. Anyone can connect to one, so each side checks the other. */
#pragma once

#include "platform/base/error.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>

/* Of a profiled process's socket, with its pid as it knows it. */
#define CHANNEL_PROCESS_PREFIX "sigwalk/%d/"

enum {
	CHANNEL_NAME_SIZE = 64,
	CHANNEL_SECRET_SIZE = 25,
};

/* Fills `secret` with random hexadecimal digits. */
int channel_secret(char secret[CHANNEL_SECRET_SIZE], struct error *error);

/* These three return a socket, or -errno. */

/* The listener never blocks. Its name is `prefix` and a secret. */
int channel_listen(const char *prefix, char name[CHANNEL_NAME_SIZE], struct error *error);
int channel_listen_at(const char *name, struct error *error);
/* See channel_set_timeout, which covers the wait for room in the backlog too. It takes over
 * `unconnected`, a socket of another network namespace, unless that is negative. */
int channel_connect(const char *name, int unconnected, uint64_t timeout_ns, struct error *error);

/* Each send and receive then fails after this long; zero is never. */
void channel_set_timeout(int socket, uint64_t timeout_ns);

/* As the kernel vouches for it, in our own namespaces. Nobody's if that fails. */
struct ucred channel_peer(int socket);

/* True for root, and for the user that this process wholly belongs to. */
bool channel_trusts(const struct ucred *peer);
