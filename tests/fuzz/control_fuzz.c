/* control_fuzz.c - whatever a peer sends, as a request, as a batch or as a JVM's reply. */
#include "cli/attach/hotspot.h"
#include "control/wire.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static int socket_holding(const uint8_t *bytes, size_t size)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0)
		abort();
	send(ends[1], bytes, size, MSG_DONTWAIT);
	close(ends[1]);
	return ends[0];
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	int socket = socket_holding(bytes, size);
	struct bundle bundle = { 0 };
	struct error error;
	enum wire_type type;
	char *text;

	while (wire_receive(socket, &type, &text, NULL, &error) == 0)
		free(text);
	close(socket);

	socket = socket_holding(bytes, size);
	while (wire_receive_batch(socket, &bundle, &text, &error) == 0)
		free(text);
	bundle_clear(&bundle);
	close(socket);

	text = strndup((const char *)bytes, size);
	hotspot_read_reply(text, &error);
	free(text);
	return 0;
}
