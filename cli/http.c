#include "cli/http.h"

#include "control/admission.h"
#include "control/options/value.h"

#include <ctype.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
	HTTP_UNAUTHORIZED = 401,
	HTTP_FORBIDDEN = 403,
	HTTP_METHOD_NOT_ALLOWED = 405,
	MAX_CLIENTS = 32,
	REPLY_SECONDS = 30,
};

struct head {
	char text[ADMISSION_HEAD_BYTES + 1];
	char *method, *target, *host, *authorization;
};

/* False unless it is that of an HTTP request. */
static bool read_head(int socket, struct head *head)
{
	ssize_t size = recv(socket, head->text, ADMISSION_HEAD_BYTES, MSG_DONTWAIT);
	char *rest = head->text;

	if (size <= 0 || size == ADMISSION_HEAD_BYTES)
		return false;
	head->text[size] = '\0';

	char *line = strsep(&rest, "\n");

	head->method = strsep(&line, " ");
	head->target = strsep(&line, " ");
	if (!line || strncmp(line, "HTTP/1.", strlen("HTTP/1.")) != 0)
		return false;
	while ((line = strsep(&rest, "\n")) && line[strspn(line, "\r")]) {
		const char *name = strsep(&line, ":");

		if (line && strcasecmp(name, "Host") == 0)
			head->host = value_trim(line);
		if (line && strcasecmp(name, "Authorization") == 0)
			head->authorization = value_trim(line);
	}
	return true;
}

/* In place. */
static char *unescape(char *text)
{
	char *out = text;

	for (const char *at = text; *at; at++) {
		if (*at == '%' && isxdigit((unsigned char)at[1]) &&
		    isxdigit((unsigned char)at[2])) {
			*out++ = (char)strtol((char[]){ at[1], at[2], '\0' }, NULL, 16);
			at += 2;
		} else {
			*out++ = (char)(*at == '+' ? ' ' : *at);
		}
	}
	*out = '\0';
	return text;
}

/* False if there are too many parameters. */
static bool read_target(char *target, struct http_request *request)
{
	request->path = strsep(&target, "?");
	for (char *value; (value = strsep(&target, "&"));) {
		char *name = strsep(&value, "=");

		if (request->count == HTTP_MAX_PARAMETERS)
			return false;
		if (*name)
			request->parameters[request->count++] =
				(struct http_parameter){ unescape(name),
							 value ? unescape(value) : "" };
	}
	return true;
}

const char *http_parameter(const struct http_request *request, const char *name)
{
	for (size_t i = request->count; i--;)
		if (strcmp(request->parameters[i].name, name) == 0)
			return request->parameters[i].value;
	return NULL;
}

bool http_has_client_left(const struct http_request *request)
{
	return poll(&(struct pollfd){ .fd = request->socket, .events = POLLRDHUP }, 1, 0) > 0;
}

void http_reply_error(struct http_reply *reply, unsigned status, const char *text)
{
	reply->status = status;
	reply->type = "text/plain; charset=utf-8";
	writer_printf(writer_rewind(&reply->body), "%s\n", text);
}

static bool send_all(int socket, const char *bytes, size_t size)
{
	for (ssize_t sent; size; bytes += sent, size -= (size_t)sent) {
		struct pollfd room = { .fd = socket, .events = POLLOUT };

		if (poll(&room, 1, REPLY_SECONDS * 1000) <= 0 ||
		    (sent = send(socket, bytes, size, MSG_DONTWAIT | MSG_NOSIGNAL)) <= 0)
			return false;
	}
	return true;
}

static void send_reply(int socket, const struct http_reply *reply, bool has_body)
{
	char head[512];
	int size = snprintf(head, sizeof(head),
			    "HTTP/1.1 %u %s\r\nContent-Type: %s\r\nContent-Length: %zu\r\n%s%s"
			    "X-Content-Type-Options: nosniff\r\nCache-Control: no-store\r\n"
			    "Connection: close\r\n\r\n",
			    reply->status, reply->status == HTTP_OK ? "OK" : "Error", reply->type,
			    reply->body.size,
			    reply->status == HTTP_UNAUTHORIZED
				    ? "WWW-Authenticate: Basic realm=\"sigwalk\"\r\n"
				    : "",
			    reply->status == HTTP_METHOD_NOT_ALLOWED ? "Allow: GET, HEAD\r\n" : "");

	if (send_all(socket, head, (size_t)size) && has_body)
		send_all(socket, reply->body.bytes, reply->body.size);
}

static void serve(int socket, void *context)
{
	struct http_server *server = context;
	struct http_request request = { .socket = socket };
	struct http_reply reply = { 0 };
	struct head head = { .method = "" };
	const char *token = server->token.text;

	if (!read_head(socket, &head) || !read_target(head.target, &request))
		http_reply_error(&reply, HTTP_BAD_REQUEST, "that is no request, or too long a one");
	else if (!admission_allows_host(server->hosts, "", *token, socket, head.host))
		http_reply_error(&reply, HTTP_FORBIDDEN, ADMISSION_WRONG_HOST);
	else if (!admission_has_token(token, head.authorization))
		http_reply_error(&reply, HTTP_UNAUTHORIZED, ADMISSION_NO_TOKEN);
	else if (strcmp(head.method, "GET") != 0 && strcmp(head.method, "HEAD") != 0)
		http_reply_error(&reply, HTTP_METHOD_NOT_ALLOWED, "only GET is served");
	else
		server->answer(&request, &reply, server->context);
	send_reply(socket, &reply, strcmp(head.method, "HEAD") != 0);
	writer_close(&reply.body);
	close(socket);
}

static const struct acceptor_service service = {
	.name = "accept",
	.client_name = "http",
	.max_clients = MAX_CLIENTS,
	.has_request = admission_has_request,
	.turn_away = admission_turn_away,
	.serve = serve,
};

int http_start(struct http_server *server, struct error *error)
{
	union address address = { .v4 = { .sin_family = AF_INET,
					  .sin_port = htons((uint16_t)server->port),
					  .sin_addr.s_addr = htonl(INADDR_LOOPBACK) } };
	socklen_t size = sizeof(address.v4);
	char name[32];

	snprintf(name, sizeof(name), "port %u", server->port);

	int listener = admission_listen(&address, &size, name, error);

	server->port = ntohs(address.v4.sin_port);
	return listener < 0 ? listener
			    : acceptor_start(&server->acceptor, &service, server, listener, error);
}
