#include "control/channel.h"

#include "os/clock.h"

#include <errno.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/un.h>
#include <unistd.h>

enum {
	OVERFLOW_UID = 65534
};

int channel_secret(char secret[CHANNEL_SECRET_SIZE], struct error *error)
{
	unsigned char bytes[CHANNEL_SECRET_SIZE / 2];

	if (getrandom(bytes, sizeof(bytes), GRND_NONBLOCK) != sizeof(bytes))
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

int channel_listen(const char *prefix, char name[CHANNEL_NAME_SIZE], struct fd *listener,
		   struct error *error)
{
	char secret[CHANNEL_SECRET_SIZE];
	struct sockaddr_un address;
	int err = channel_secret(secret, error);

	if (err)
		return err;
	snprintf(name, CHANNEL_NAME_SIZE, "%s%s", prefix, secret);

	socklen_t size = make_address(name, &address);

	if (fd_adopt(listener, socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)) ||
	    bind(fd_get(listener), (struct sockaddr *)&address, size) != 0 ||
	    listen(fd_get(listener), SOMAXCONN) != 0) {
		err = error_from_errno(error, "cannot open the control channel");
		fd_close(listener);
	}
	return err;
}

static int set_patience(const struct fd *socket, uint64_t patience_ns)
{
	struct timeval patience = { (time_t)(patience_ns / SECOND),
				    (suseconds_t)(patience_ns % SECOND / MICROSECOND) };

	return setsockopt(fd_get(socket), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) ||
	       setsockopt(fd_get(socket), SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
}

static int identify(const struct fd *socket, struct ucred *peer)
{
	socklen_t size = sizeof(*peer);

	return getsockopt(fd_get(socket), SOL_SOCKET, SO_PEERCRED, peer, &size);
}

int channel_accept(const struct fd *listener, uint64_t patience_ns, struct fd *socket,
		   struct ucred *peer)
{
	int err = fd_adopt(socket, accept4(fd_get(listener), NULL, NULL, SOCK_CLOEXEC));

	if (!err && (set_patience(socket, patience_ns) || identify(socket, peer))) {
		err = -errno;
		fd_close(socket);
	}
	return err;
}

int channel_connect(const char *name, uint64_t patience_ns, struct fd *connected,
		    struct ucred *peer, struct error *error)
{
	struct sockaddr_un address;
	socklen_t size = make_address(name, &address);
	int err = 0;

	if (fd_adopt(connected, socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)) ||
	    set_patience(connected, patience_ns) ||
	    TEMP_FAILURE_RETRY(connect(fd_get(connected), (struct sockaddr *)&address, size)) ||
	    identify(connected, peer)) {
		err = error_from_errno(error, "cannot reach the control channel");
		fd_close(connected);
	}
	return err;
}

static bool every_user_is_mapped(void)
{
	FILE *map = fopen("/proc/self/uid_map", "re");
	char line[80];
	bool whole = map && fgets(line, sizeof(line), map) && strstr(line, " 4294967295\n");

	if (map)
		fclose(map);
	return whole;
}

bool channel_trusts(const struct ucred *peer)
{
	uid_t real, effective, saved;

	if (peer->uid == 0)
		return true;
	/* In a user namespace every unmapped user is shown as "nobody". */
	if (peer->uid == OVERFLOW_UID && !every_user_is_mapped())
		return false;
	return getresuid(&real, &effective, &saved) == 0 && peer->uid == real &&
	       real == effective && real == saved;
}
