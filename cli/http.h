/* http.h - answers GET requests on loopback, under the rules of `listen`. The released command is
 * static, and so cannot load libmicrohttpd as the library does. */
#pragma once

#include "agent/net/secret.h"
#include "control/acceptor.h"
#include "platform/base/writer.h"

enum {
	HTTP_OK = 200,
	HTTP_BAD_REQUEST = 400,
	HTTP_NOT_FOUND = 404,
	HTTP_SERVER_ERROR = 500,
	HTTP_MAX_PARAMETERS = 64,
};

struct http_request {
	int socket;
	const char *path;
	struct http_parameter {
		const char *name, *value;
	} parameters[HTTP_MAX_PARAMETERS];
	size_t count;
};

struct http_reply {
	unsigned status;
	const char *type;
	struct writer body;
};

/* Zero it, and set the fields up to the port. */
struct http_server {
	/* Context: a thread of the client's own. */
	void (*answer)(const struct http_request *request, struct http_reply *reply, void *context);
	void *context;
	const char *hosts; /* as the option has them */
	struct secret token;
	unsigned port; /* zero asks for a free one, which it then holds */
	struct acceptor acceptor;
};

/* It serves until the program ends. */
int http_start(struct http_server *server, struct error *error);
/* The last of that name, or NULL. */
const char *http_parameter(const struct http_request *request, const char *name);
bool http_has_client_left(const struct http_request *request);
void http_reply_error(struct http_reply *reply, unsigned status, const char *text);
