/* control_fuzz.c - whatever a peer sends, as a request, as a reply or as a JVM's reply. */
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
	struct batch_decoder decoder = { 0 };
	struct wire_message message;
	struct error error;
	char *text;

	for (int err = 0; !err; free(message.body))
		err = wire_receive(socket, false, &message, NULL, &error);
	close(socket);

	socket = socket_holding(bytes, size);
	while (wire_receive_reply(socket, &decoder, &text, &error) == 0)
		free(text);
	batch_decoder_clear(&decoder);
	close(socket);

	text = strndup((const char *)bytes, size);
	hotspot_read_reply(text, &error);
	free(text);
	return 0;
}
