#include "control/channel.h"

#include "platform/os/clock.h"
#include "platform/os/descriptors.h"
#include "platform/os/proc.h"
#include "platform/os/random.h"

#include <errno.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

enum {
	OVERFLOW_UID = 65534
};

int channel_secret(char secret[CHANNEL_SECRET_SIZE], struct error *error)
{
	unsigned char bytes[CHANNEL_SECRET_SIZE / 2];

	if (!random_secret(bytes, sizeof(bytes)))
		return error_from_errno(error, "cannot name the control channel");
	for (size_t i = 0; i < sizeof(bytes); i++)
		snprintf(secret + 2 * i, 3, "%02x", bytes[i]);
	return 0;
}

static socklen_t make_address(const char *name, struct sockaddr_un *address)
{
	size_t length = strnlen(name, CHANNEL_NAME_SIZE);

	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	memcpy(address->sun_path + 1, name, length);
	return offsetof(struct sockaddr_un, sun_path) + 1 + length;
}

static int fail(int socket, const char *verb, struct error *error)
{
	int err = error_from_errno(error, "cannot %s the control channel", verb);

	descriptors_close(&socket);
	return err;
}

int channel_listen(const char *prefix, char name[CHANNEL_NAME_SIZE], struct error *error)
{
	char secret[CHANNEL_SECRET_SIZE];
	int err = channel_secret(secret, error);

	if (err)
		return err;
	snprintf(name, CHANNEL_NAME_SIZE, "%s%s", prefix, secret);
	return channel_listen_at(name, error);
}

int channel_listen_at(const char *name, struct error *error)
{
	struct sockaddr_un address;
	socklen_t size = make_address(name, &address);
	int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	if (listener < 0 || bind(listener, (struct sockaddr *)&address, size) != 0 ||
	    listen(listener, SOMAXCONN) != 0)
		return fail(listener, "open", error);
	return listener;
}

void channel_set_timeout(int socket, uint64_t timeout_ns)
{
	struct timeval timeout = { (time_t)(timeout_ns / SECOND),
				   (suseconds_t)(timeout_ns % SECOND / MICROSECOND) };

	setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout));
	setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout));
}

int channel_connect(const char *name, int unconnected, uint64_t timeout_ns, struct error *error)
{
	struct sockaddr_un address;
	socklen_t size = make_address(name, &address);
	int connected =
		unconnected < 0 ? socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0) : unconnected;

	if (connected < 0)
		return fail(connected, "reach", error);
	channel_set_timeout(connected, timeout_ns);
	if (TEMP_FAILURE_RETRY(connect(connected, (struct sockaddr *)&address, size)) != 0)
		return fail(connected, "reach", error);
	return connected;
}

struct ucred channel_peer(int socket)
{
	struct ucred peer = { .uid = (uid_t)-1, .gid = (gid_t)-1 };
	socklen_t size = sizeof(peer);

	getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size);
	return peer;
}

bool channel_trusts(const struct ucred *peer)
{
	uid_t real, effective, saved;

	if (peer->uid == 0)
		return true;
	/* In a user namespace every unmapped user is shown as "nobody". */
	if (peer->uid == OVERFLOW_UID && !proc_maps_every_user())
		return false;
	return getresuid(&real, &effective, &saved) == 0 && peer->uid == real &&
	       real == effective && real == saved;
}
