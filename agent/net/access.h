/* access.h - where the server listens, and whom it answers. Context: thread. */
#pragma once

#include "agent/net/secret.h"
#include "control/options/options.h"

#include <netinet/in.h>

#define ACCESS_TOKEN_VARIABLE "SIGWALK_TOKEN"

union address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

struct access {
	union address address;
	socklen_t address_size;
	struct secret token;
};

/* Opens no socket. Refuses an address beyond loopback that has neither a token nor `no-token`. */
int access_init(struct access *access, const struct options *options, struct error *error);

/* `offered` is NULL if the client sent no token. */
bool access_admits(const struct access *access, const char *offered);

/* `hosts` is the option's value, and `header` is NULL if the client sent none. A name without a
 * port stands for any. */
bool access_allows_host(const char *hosts, const char *header);
/* Whether it is a name of loopback, the one in the option `listen`, or the address that the
 * client's socket has come to. No other site can give a browser one of those. */
bool access_is_own_name(const char *listen, int socket, const char *header);
