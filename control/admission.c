#include "control/admission.h"

#include "platform/base/base64.h"
#include "platform/os/descriptors.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>

bool admission_is_loopback(const union address *address)
{
	if (address->any.sa_family == AF_INET6)
		return IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
	return ntohl(address->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

int admission_listen(union address *address, socklen_t *size, const char *name, struct error *error)
{
	int listener =
		socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (listener >= 0 &&
	    !setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) &&
	    !bind(listener, &address->any, *size) && !listen(listener, SOMAXCONN) &&
	    !getsockname(listener, &address->any, size))
		return listener;

	int err = error_from_errno(error, "cannot listen on %s", name);

	descriptors_close(&listener);
	return err;
}

bool admission_has_request(int socket)
{
	char head[ADMISSION_HEAD_BYTES];
	ssize_t size = recv(socket, head, sizeof(head), MSG_PEEK | MSG_DONTWAIT);

	return size == sizeof(head) ||
	       (size > 0 && (memmem(head, size, "\n\r\n", 3) || memmem(head, size, "\n\n", 2)));
}

void admission_turn_away(int socket)
{
	static const char reply[] = "HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\n"
				    "Content-Length: 17\r\n\r\ntoo many clients\n";
	char head[ADMISSION_HEAD_BYTES];

	/* Closing with bytes unread would reset the connection. */
	recv(socket, head, sizeof(head), MSG_DONTWAIT);
	send(socket, reply, strlen(reply), MSG_DONTWAIT | MSG_NOSIGNAL);
}

bool admission_is_token(const char *token, const char *offered)
{
	size_t length = strlen(token);

	if (length == 0 || !offered)
		return length == 0;

	/* The time taken depends on what was offered, not on how much of it is right. */
	unsigned char difference = strlen(offered) != length;

	for (size_t i = 0; offered[i]; i++)
		difference |= offered[i] ^ token[i % length];
	return difference == 0;
}

/* Browsers and go tool pprof can send only Basic credentials: the token is then the password. */
bool admission_has_token(const char *token, const char *header)
{
	char credentials[ADMISSION_HEAD_BYTES / 4];

	if (header && strncasecmp(header, "Bearer ", strlen("Bearer ")) == 0)
		return admission_is_token(token, header + strlen("Bearer "));

	bool is_basic = header && strncasecmp(header, "Basic ", strlen("Basic ")) == 0 &&
			base64_decode(header + strlen("Basic "), credentials, sizeof(credentials));
	const char *colon = is_basic ? strchr(credentials, ':') : NULL;

	return admission_is_token(token, colon ? colon + 1 : NULL);
}

/* "name:80" is "name", "[::1]:80" is "[::1]", and "name." is "name". */
static size_t length_of_name(const char *host)
{
	size_t length = *host == '[' ? strcspn(host, "]") + 1 : strcspn(host, ":");

	return length - (length > 0 && host[length - 1] == '.');
}

bool admission_lists_host(const char *hosts, const char *header)
{
	if (!*hosts || !header)
		return !*hosts;

	size_t name_length = length_of_name(header);

	for (size_t length; *hosts; hosts += length + (hosts[length] == '+')) {
		length = strcspn(hosts, "+");
		if ((length == name_length || length == strlen(header)) &&
		    strncasecmp(hosts, header, length) == 0)
			return true;
	}
	return false;
}

/* An IPv6 socket shows an IPv4 client's address mapped. */
static bool is_address_of(int socket, const union address *named)
{
	union address own = { 0 };
	const uint8_t *v6 = own.v6.sin6_addr.s6_addr;

	if (getsockname(socket, &own.any, &(socklen_t){ sizeof(own) }) != 0)
		return false;
	if (named->any.sa_family == AF_INET6)
		return own.any.sa_family == AF_INET6 &&
		       IN6_ARE_ADDR_EQUAL(&own.v6.sin6_addr, &named->v6.sin6_addr);
	if (own.any.sa_family == AF_INET)
		return own.v4.sin_addr.s_addr == named->v4.sin_addr.s_addr;
	return IN6_IS_ADDR_V4MAPPED(&own.v6.sin6_addr) &&
	       memcmp(v6 + sizeof(struct in6_addr) - sizeof(struct in_addr), &named->v4.sin_addr,
		      sizeof(struct in_addr)) == 0;
}

static bool is_own_name(const char *listen, int socket, const char *header)
{
	size_t length = length_of_name(header), brackets = *header == '[' && length > 2;
	union address named = { .any.sa_family = brackets ? AF_INET6 : AF_INET };
	char name[NI_MAXHOST];

	snprintf(name, sizeof(name), "%.*s", (int)(length - 2 * brackets), header + brackets);

	const char *last_label = strrchr(name, '.');

	if (strcasecmp(last_label ? last_label + 1 : name, "localhost") == 0 ||
	    (length && strchr(listen, ':') && length_of_name(listen) == length &&
	     strncasecmp(listen, header, length) == 0))
		return true;
	return inet_pton(named.any.sa_family, name,
			 brackets ? (void *)&named.v6.sin6_addr : &named.v4.sin_addr) == 1 &&
	       (admission_is_loopback(&named) || is_address_of(socket, &named));
}

bool admission_allows_host(const char *hosts, const char *listen, bool has_token, int socket,
			   const char *header)
{
	if (has_token || !header)
		return admission_lists_host(hosts, header);
	return is_own_name(listen, socket, header) ||
	       (*hosts && admission_lists_host(hosts, header));
}
