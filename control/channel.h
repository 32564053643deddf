/* channel.h - the sockets that the control messages travel on. Context: thread.
 *
 * They are abstract Unix sockets with random names. There is no file to plant, replace or leave
 * behind, and no name to take first. Anyone can connect to one, so each side checks the other. */
#pragma once

#include "base/error.h"
#include "base/fd.h"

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

/* The listener never blocks. Its name is `prefix` and a secret. */
int channel_listen(const char *prefix, char name[CHANNEL_NAME_SIZE], struct fd *listener,
		   struct error *error);

/* On the sockets that these two give, each send and receive fails after `patience_ns`. `peer` is as
 * the kernel vouches for it, in our own namespaces. */
int channel_accept(const struct fd *listener, uint64_t patience_ns, struct fd *socket,
		   struct ucred *peer);
int channel_connect(const char *name, uint64_t patience_ns, struct fd *socket, struct ucred *peer,
		    struct error *error);

/* True for root, and for the user that this process wholly belongs to. */
bool channel_trusts(const struct ucred *peer);
