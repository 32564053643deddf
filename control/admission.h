/* admission.h - whom an HTTP server answers. `listen` and `sigwalk view` share these rules.
 * Context: thread. */
#pragma once

#include "platform/base/error.h"

#include <netinet/in.h>
#include <stdbool.h>

#define ADMISSION_TOKEN_VARIABLE "SIGWALK_TOKEN"
#define ADMISSION_WRONG_HOST "the Host header is not among sigwalk's hosts: add it to that option"
#define ADMISSION_NO_TOKEN "send the token as a Bearer token or as a Basic password"

enum {
	ADMISSION_HEAD_BYTES = 32 << 10 /* what libmicrohttpd has room for */
};

union address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

bool admission_is_loopback(const union address *address);
/* Returns a socket that never blocks, or -errno. The address then has its port. */
int admission_listen(union address *address, socklen_t *size, const char *name,
		     struct error *error);

/* Whether the head of a request has come, or more than that may take. It does not wait. */
bool admission_has_request(int socket);
/* Tells a client to come back later, without waiting. */
void admission_turn_away(int socket);

/* `token` is "" if there is none, and `offered` NULL if the client sent none. */
bool admission_is_token(const char *token, const char *offered);
/* The same for an Authorization header. */
bool admission_has_token(const char *token, const char *header);

/* `hosts` is the option's value, and `header` is NULL if the client sent none. A name without a
 * port stands for any. */
bool admission_lists_host(const char *hosts, const char *header);
/* Without a token the header may also be a name of loopback, the one in `listen`, or the address
 * that the client's socket has come to. No other site can give a browser one of those. */
bool admission_allows_host(const char *hosts, const char *listen, bool has_token, int socket,
			   const char *header);
