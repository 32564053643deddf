/* post.h - sends one request to a server. Context: thread. */
#pragma once

#include "agent/net/chunk.h"
#include "platform/base/writer.h"

/* What is NULL or zero is left out, or has its default. */
struct post_target {
	const char *url;
	const char *path; /* goes after the URL's own, unless that ends in it */
	/* For messages: where the URL came from, one that is right, and where credentials belong.
	 */
	const char *source, *example, *secret_place;
	const char *headers;				 /* each ends in a newline */
	const char *credentials;			 /* "USER:PASSWORD", or a bearer token */
	const char *ca_certificates, *certificate, *key; /* files */
	long timeout_ms;				 /* ten seconds */
};

/* Readies libcurl, and checks the URL without sending anything. */
int post_check(const struct post_target *target, struct error *error);

struct post_result {
	long status;		 /* zero if no answer came */
	uint64_t retry_after_ns; /* if the server said */
	const char *answer; /* the response's body and a NUL, until the client's next request */
	size_t answer_size;
	struct error error; /* holds no credentials */
};

/* Keeps a connection from one request to the next: a TLS handshake costs the host tens of
 * milliseconds. It starts zeroed. */
struct post_client {
	void *connections;
	struct writer answer;
};

struct post_result post_send(struct post_client *client, const struct post_target *target,
			     const struct chunk *body);
void post_client_clear(struct post_client *client);
