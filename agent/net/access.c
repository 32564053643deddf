#include "agent/net/access.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool is_port(const char *text)
{
	return *text && !text[strspn(text, "0123456789")] && strtoul(text, NULL, 10) <= UINT16_MAX;
}

/* Cuts up PORT, :PORT, HOST:PORT or [IPV6]:PORT. As in Go, :PORT means every interface. */
static bool split_address(char *text, const char **host, const char **port)
{
	char *colon = strrchr(text, ':');

	*port = colon ? colon + 1 : text;
	if (!colon) {
		*host = "127.0.0.1";
	} else if (colon == text) {
		*host = "0.0.0.0";
	} else if (text[0] == '[' && colon[-1] == ']') {
		colon[-1] = '\0';
		*host = text + 1;
	} else {
		*colon = '\0';
		/* Clients that prefer ::1 fall back to 127.0.0.1, but not the other way round. */
		*host = strcasecmp(text, "localhost") == 0 ? "127.0.0.1" : text;
		if (strpbrk(text, ":[]/"))
			return false;
	}
	return is_port(*port);
}

static int resolve(struct access *access, const struct options *options, struct error *error)
{
	struct addrinfo hints = { .ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV }, *found;
	char text[sizeof(options->listen)];
	const char *host, *port;

	memcpy(text, options->listen, sizeof(text));
	if (!split_address(text, &host, &port))
		return error_set(error, EINVAL,
				 "listen: '%s' is not PORT, HOST:PORT or [IPV6]:PORT, with a port "
				 "up to 65535",
				 options->listen);

	int failure = getaddrinfo(host, port, &hints, &found);

	if (failure)
		return error_set(error, EINVAL, "listen: cannot find %s: %s", host,
				 gai_strerror(failure));
	access->address_size = found->ai_addrlen;
	memcpy(&access->address, found->ai_addr, found->ai_addrlen);
	freeaddrinfo(found);
	return 0;
}

static bool is_loopback(const union address *address)
{
	if (address->any.sa_family == AF_INET6)
		return IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
	return ntohl(address->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

int access_init(struct access *access, const struct options *options, struct error *error)
{
	*access = (struct access){ 0 };

	int err = resolve(access, options, error);

	if (err || options->no_token)
		return err;
	err = secret_read(&access->token, options->token_file, ACCESS_TOKEN_VARIABLE, error);
	if (err || *access->token.text || is_loopback(&access->address))
		return err;
	return error_set(error, EINVAL,
			 "listen: %s is not loopback, so it needs a token: give token-file=FILE or "
			 "set " ACCESS_TOKEN_VARIABLE
			 ", or give no-token to let anyone read profiles",
			 options->listen);
}

bool access_admits(const struct access *access, const char *offered)
{
	const char *token = access->token.text;
	size_t length = strlen(token);

	if (length == 0 || !offered)
		return length == 0;

	/* The time taken depends on what was offered, not on how much of it is right. */
	unsigned char difference = strlen(offered) != length;

	for (size_t i = 0; offered[i]; i++)
		difference |= offered[i] ^ token[i % length];
	return difference == 0;
}

/* "name:80" is "name", "[::1]:80" is "[::1]", and "name." is "name". */
static size_t length_of_name(const char *host)
{
	size_t length = *host == '[' ? strcspn(host, "]") + 1 : strcspn(host, ":");

	return length - (length > 0 && host[length - 1] == '.');
}

bool access_allows_host(const char *hosts, const char *header)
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

bool access_is_own_name(const char *listen, int socket, const char *header)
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
	       (is_loopback(&named) || is_address_of(socket, &named));
}
