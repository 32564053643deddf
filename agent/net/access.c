#include "agent/net/access.h"

#include <errno.h>
#include <netdb.h>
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

int access_init(struct access *access, const struct options *options, struct error *error)
{
	*access = (struct access){ 0 };

	int err = resolve(access, options, error);

	if (err || options->no_token)
		return err;
	err = secret_read(&access->token, options->token_file, ADMISSION_TOKEN_VARIABLE, error);
	if (err || *access->token.text || admission_is_loopback(&access->address))
		return err;
	return error_set(error, EINVAL,
			 "listen: %s is not loopback, so it needs a token: give token-file=FILE or "
			 "set " ADMISSION_TOKEN_VARIABLE
			 ", or give no-token to let anyone read profiles",
			 options->listen);
}
