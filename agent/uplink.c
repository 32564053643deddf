#include "agent/uplink.h"

#include "control/channel.h"
#include "control/wire.h"
#include "os/clock.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#define PATIENCE (10 * SECOND)

int uplink_send(const char *collector, const struct bundle *slices, const char *text,
		struct error *error)
{
	const char *secret = strchrnul(collector, ':');
	char name[CHANNEL_NAME_SIZE];
	struct fd socket = { 0 };
	struct ucred peer;

	snprintf(name, sizeof(name), "%.*s", (int)(secret - collector), collector);

	int err = channel_connect(name, PATIENCE, &socket, &peer, error);

	if (!err && !channel_trusts(&peer))
		err = error_set(error, EPERM, "the collector belongs to another user");
	if (!err)
		err = wire_send(&socket, WIRE_HELLO, *secret ? secret + 1 : "", error);
	if (!err)
		err = wire_send_batch(&socket, slices, text, error);
	if (!err)
		err = wire_receive_batch(&socket, NULL, NULL, error);
	fd_close(&socket);
	return err;
}

uint64_t uplink_period(uint64_t age_ns)
{
	return MIN(MAX(age_ns / 10, 20 * MILLISECOND), 500 * MILLISECOND);
}
